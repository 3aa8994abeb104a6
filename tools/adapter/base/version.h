/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The release. The manual pages and the packages take their version from here. */
#ifndef VERBENA_BASE_VERSION_H
#define VERBENA_BASE_VERSION_H

#define VERBENA_VERSION	"0.2.0"

#endif
