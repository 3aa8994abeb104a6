/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The maps reader: a process that answers the engine's question of vfio/sharing.h. It is
 * not the keeper itself, because reading another process's mappings can block for long.
 */
#ifndef VERBENA_KEEPER_MAPS_READER_H
#define VERBENA_KEEPER_MAPS_READER_H

#include "engine/kept.h"

void maps_reader_main(const struct settings *settings, struct kept *kept) __noreturn;

#endif
