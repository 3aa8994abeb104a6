/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Closing and unmapping what a guest gave us, away from the event loop.
 *
 * Whoever drops the last reference to a guest's RAM has to free it, which takes over
 * 0.1 s for each GiB. Any descriptor from a client may be that reference, and so may a
 * connection that has unread descriptors in it. A second thread therefore does this
 * work. It shares nothing with the engine but a pipe.
 */
#ifndef VERBENA_BASE_RELEASE_H
#define VERBENA_BASE_RELEASE_H

#include "base/util.h"

/*
 * Starts the thread, and returns 0 or a negative errno. In a process that has not
 * called this, the functions below do their work before they return.
 */
int release_start(void);

void release_fd(int fd);
/*
 * The peer sees the end of the stream at once. What it had sent is read before the
 * socket is closed, or it would get ECONNRESET, on which QEMU aborts.
 */
void release_connection(int fd);
/* Unmaps @step bytes at a time, since the engine's own mmap() calls wait for each step. */
void release_mapping(void *base, size_t size, size_t step);

#endif
