/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Found only if the kernel has no such header. The KUnit suites are not built for it. */
#ifndef EXPORT_SYMBOL_IF_KUNIT
#define EXPORT_SYMBOL_IF_KUNIT(symbol)
#endif
