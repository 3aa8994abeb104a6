/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The Ethernet switch between a network's RoCE ports, iWARP ports and uplinks. */
#ifndef VERBENA_FABRIC_ETHERNET_H
#define VERBENA_FABRIC_ETHERNET_H

#include "fabric/ethernet/addresses.h"

/* Members of struct link_layer. A segment reaches only ports of the sender's transport. */
void ethernet_carrier_changed(struct fabric_port *port);
void ethernet_forward(struct fabric_port *from, struct segment *seg);

/* The transmit_frame() of struct link_ops. */
bool ethernet_transmit_frame(struct device *dev, const u8 *frame, size_t length, bool csum_ok);
/* Takes whatever an uplink has read as one frame. */
void ethernet_receive(struct uplink *from, const u8 *frame, size_t length);

#endif
