/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Found only if the kernel has no such header. There its contents are in this one. */
#include <linux/skbuff.h>
