/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Swap or writeback may go through a link. When memory is short, a page fault in the engine then
 * waits for I/O that only the engine can complete. So the engine takes its pages beforehand.
 */
#ifndef VERBENA_ENGINE_RESIDENT_H
#define VERBENA_ENGINE_RESIDENT_H

#include <stdbool.h>

/* Faults in the program, its stack and some spare heap. Returns false if they cannot be locked. */
bool make_resident(void);

#endif
