# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Each source file here is a module of its own.

obj-$(CONFIG_INFINIBAND_VERBENA_KUNIT_TEST) += \
	$(patsubst %.c,%.o,$(filter-out %.mod.c,$(notdir $(wildcard $(src)/*.c))))
