/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the adapter needs of its host. */
#ifndef VERBENA_KEEPER_REQUIREMENTS_H
#define VERBENA_KEEPER_REQUIREMENTS_H

#include "base/log.h"

/*
 * An old kernel, or a container's seccomp profile, may lack a system call whose failure
 * would show only as guests that get no answer. Returns 0, or -1 with the call's name.
 */
int requirements_check(struct error *err);

#endif
