/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Flow rules, which choose the raw QPs that get a port's frames. */
#ifndef VERBENA_FABRIC_ETHERNET_STEERING_H
#define VERBENA_FABRIC_ETHERNET_STEERING_H

#include "fabric/fabric.h"

struct steering {
	struct list rules;	/* by type, and then by priority */
	u32 num_rules;
	u32 last_id;
};

/* A frame that is offered to the rules. */
struct steered_frame {
	const u8 *bytes;
	size_t length;
	bool csum_ok;
	const struct qp *sender;	/* if the frame is the port's own, or else NULL */
};

enum verbena_cmd_status steering_create_cmd(struct fabric_port *port, struct verbena_cmd *cmd);
enum verbena_cmd_status steering_destroy_cmd(struct fabric_port *port, struct verbena_cmd *cmd);
void steering_reset(struct fabric_port *port);

/* Gives @frame to the QPs whose rules match. Returns true if it is not to reach the netdev. */
bool steering_receive(struct fabric_port *port, const struct steered_frame *frame);
/* The sniff() of struct link_layer. */
void steering_sniff(struct fabric_port *port, const u8 *frame, size_t length);

/* classify.c */
/* Reads the headers of a frame of at least ETH_HLEN bytes. What it lacks is left zero. */
void frame_classify(const u8 *frame, size_t length, struct verbena_flow_fields *fields);
u32 rss_hash(const struct verbena_rss *rss, const struct verbena_flow_fields *fields);

#endif
