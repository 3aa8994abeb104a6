/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Switches KUnit on for modules of a kernel that was built without it. That option adds fields to
 * struct task_struct and struct module, so those are declared first, as the kernel has them.
 */
#include <linux/module.h>
#include <linux/sched.h>

#define CONFIG_KUNIT_MODULE 1

#include_next <kunit/visibility.h>
