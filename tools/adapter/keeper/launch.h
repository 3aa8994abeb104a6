/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a new engine's process does before it enters the sandbox. */
#ifndef VERBENA_KEEPER_LAUNCH_H
#define VERBENA_KEEPER_LAUNCH_H

#include "engine/kept.h"

/* Opens what the engine needs, confines this process, and runs the engine in it. */
void launch_engine(const struct settings *settings, struct kept *kept) __noreturn;

#endif
