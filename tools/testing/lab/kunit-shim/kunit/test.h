/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* This kernel's loader does not look for a module's suites, so the module runs them itself. */
#include <kunit/visibility.h>
#include_next <kunit/test.h>

#undef __kunit_test_suites
#define __kunit_test_suites(unused, ...)						\
	static struct kunit_suite *module_suites[] = { __VA_ARGS__ };			\
	static int __init run_suites(void)						\
	{										\
		return __kunit_test_suites_init(module_suites,				\
						ARRAY_SIZE(module_suites), true);	\
	}										\
	static void __exit forget_suites(void)						\
	{										\
		__kunit_test_suites_exit(module_suites, ARRAY_SIZE(module_suites));	\
	}										\
	module_init(run_suites);							\
	module_exit(forget_suites)
