/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Moving payload, where the CPU has a faster way than the C library takes. */
#ifndef VERBENA_DEVICE_COPY_H
#define VERBENA_DEVICE_COPY_H

#include "base/util.h"

/* Below this, starting a string instruction costs more than it saves. */
#define MIN_BULK_COPY 2048

/* The two ranges may overlap. A sanitizer does not see it, so it is for guest memory alone. */
void copy_bulk(u8 *to, const u8 *from, size_t length);

/* Only a full fence orders its stores before later ones. */
void copy_uncached(u8 *to, const u8 *from, size_t length);

#endif
