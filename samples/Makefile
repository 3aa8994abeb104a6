# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
obj-$(CONFIG_SAMPLE_VERBENA) += verbena_pingpong.o
