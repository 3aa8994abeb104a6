# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Each source file here is a module of its own, for tests in the lab.

obj-m += \
	$(patsubst %.c,%.o,$(filter-out %.mod.c,$(notdir $(wildcard $(src)/*.c))))
