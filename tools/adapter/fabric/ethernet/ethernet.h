/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The Ethernet switch between a network's RoCE ports, iWARP ports and uplinks. It forwards
 * two things: the RDMA segments of its own ports, and frames.
 *
 * Every port and uplink is a trunk that carries all VLANs; the receiver tells them apart.
 * Unicast goes to the port that holds the address, else to where the address was learned,
 * else to every uplink and promiscuous port.
 */
#ifndef VERBENA_FABRIC_ETHERNET_ETHERNET_H
#define VERBENA_FABRIC_ETHERNET_ETHERNET_H

#include "fabric/ethernet/addresses.h"

/* link.c: the members of struct link_layer that RoCE and iWARP have in common. */
int ethernet_add_port(struct fabric_port *port, struct error *err);
void ethernet_remove_port(struct fabric_port *port);
void ethernet_carrier_changed(struct fabric_port *port);
enum verbena_cmd_status ethernet_command(struct fabric_port *port, struct verbena_cmd *cmd);

/* switch_segments.c. A segment reaches only ports of the sender's transport. */
void ethernet_forward(struct fabric_port *from, struct segment *seg);
bool ethernet_must_wait(struct fabric_port *from, const struct route *route, size_t length);

/* switch_frames.c */
bool ethernet_transmit_frame(const struct qp *qp, const u8 *frame, size_t length, bool csum_ok);
/*
 * Takes whatever an uplink has read as one frame. If it lies in a frame queue that is filled up
 * to @queue_end, later frames of its train are taken with it. Returns how many it took in all.
 */
u32 ethernet_receive(struct uplink *from, const u8 *frame, size_t length, const u8 *queue_end);

#endif
