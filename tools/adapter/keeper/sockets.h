/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The adapter's sockets in the file system, which the engine can neither make nor remove. */
#ifndef VERBENA_KEEPER_SOCKETS_H
#define VERBENA_KEEPER_SOCKETS_H

#include "engine/kept.h"

/* Makes the port's socket, and its MAC if it has none. Returns the descriptor, or -1. */
int port_config_listen(struct port_config *config, struct error *err);

/* Makes the control socket and those of the first ports. Returns 0 or -1. */
int sockets_make(struct serve_config *config, struct kept *kept, struct error *err);
void sockets_remove(const struct settings *settings, const struct kept *kept);

#endif
