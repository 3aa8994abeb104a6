/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The portable provider: one binary for every libibverbs from rdma-core 39 to 65.
 *
 * A provider is normally built for one release, from that release's private headers. The lab
 * cannot know which release a program will bring, and most releases' headers cannot be had
 * from a distribution. Even one ABI number is not one layout: 34 has three layouts of a QP,
 * and 59 has two of a context.
 *
 * So the ordinary provider is compiled once, for ABI 34, and is not linked with libibverbs.
 * This directory defines the functions that it calls instead:
 *
 *	library.c	finds the libibverbs that is loading the provider
 *	stubs.S		jumps to that library, for the functions that never changed
 *	translate.c	translates the arguments and structures of those that did
 *
 * Posting and polling do not pass through any of this.
 */
#ifndef VERBENA_PORTABLE_LIBRARY_H
#define VERBENA_PORTABLE_LIBRARY_H

#include <stdbool.h>

/* The private ABI number of the library, once verbena_library_find() has succeeded. */
extern int verbena_library_abi;

bool verbena_library_find(void);
/* Whether the library has the public symbol version IBVERBS_1.@minor. */
bool verbena_library_has_version(int minor);
/* Returns NULL if the library has no such function. */
void *verbena_library_function(const char *name);

/* Says why this library cannot be served, to the user and to the lab, which fails the run. */
void verbena_library_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif /* VERBENA_PORTABLE_LIBRARY_H */
