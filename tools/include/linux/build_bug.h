/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Stands in for the kernel's header in user space: the ABI headers use static_assert(). */
#include <assert.h>
