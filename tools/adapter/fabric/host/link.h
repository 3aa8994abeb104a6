/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The link of a local port: RoCEv2 through the host's IP stack, with no switch in between. */
#ifndef VERBENA_FABRIC_HOST_LINK_H
#define VERBENA_FABRIC_HOST_LINK_H

#include "fabric/fabric.h"
#include "local/session.h"

/* Like fabric_add_port(), for a device on @session. */
int host_link_add_port(struct fabric *fabric, struct fabric_port *port,
		       struct local_session *session, const struct device_config *config,
		       struct error *err);
/* Takes a frame of at least an Ethernet header that has come through the port's session. */
void host_link_receive(struct fabric_port *port, const u8 *frame, size_t length);

#endif
