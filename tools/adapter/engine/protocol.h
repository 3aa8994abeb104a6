/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the subcommands and the engine agree on. A client of the control socket
 * sends one line of JSON, {"request": NAME, ...}, perhaps with a descriptor, and
 * reads one object up to the end of the stream. A refusal is {"error": TEXT}.
 */
#ifndef VERBENA_ENGINE_PROTOCOL_H
#define VERBENA_ENGINE_PROTOCOL_H

#include <sys/socket.h>

#include "base/util.h"

#define CONTROL_MAX_REQUEST 16384

/* Room for the one descriptor. */
union control_rights {
	struct cmsghdr header;
	u8 space[CMSG_SPACE(sizeof(int))];
};

#endif
