/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef VERBENA_KEEPER_SANDBOX_H
#define VERBENA_KEEPER_SANDBOX_H

#include "config/settings.h"

/* Confines this process, for good, to the system calls that an engine needs. Returns 0 or -1. */
int sandbox_enter(const struct settings *settings, struct error *err);

#endif
