/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Rules that make a port fail on command. A rule counts the events that pass its filters,
 * and "strikes" those of them that it acts on.
 */
#ifndef VERBENA_FABRIC_INSPECT_FAULT_H
#define VERBENA_FABRIC_INSPECT_FAULT_H

#include "fabric/path.h"

#define FAULT_MAX_RULES		64	/* on one port */
#define FAULT_MAX_DELAY		(60 * NSEC_PER_SEC)
#define FAULT_MAX_PRIVATE_DATA	255
#define FAULT_RATE_ONE		1000000000U
#define FAULT_PENDING_REJECTS	16
#define FAULT_TEXT_SIZE		1024
#define FAULT_PEER_SIZE		64
#define FAULT_FATAL_CAUSE	"a fault rule failed it"

enum fault_action {
	/* These strike packets. */
	FAULT_DROP,
	FAULT_DELAY,
	FAULT_DUPLICATE,
	FAULT_REORDER,
	FAULT_CORRUPT,
	FAULT_MARK,
	FAULT_FATAL,
	FAULT_REJECT,
	/* These strike inside the port. */
	FAULT_ERROR,
	FAULT_RNR,
	FAULT_COMMAND,
	FAULT_ACTIONS,
};

struct rejection {
	int reason;		/* an IB CM reason; on iWARP, a negative errno */
	bool at_listener;	/* the request gets through, and the accepting side is told */
	u8 length;
	u8 private_data[FAULT_MAX_PRIVATE_DATA];
};

struct fault_spec {
	char text[FAULT_TEXT_SIZE];	/* the rule as it is listed */
	enum fault_action action;

	/* Which events count. */
	u32 qpn;		/* of this port's QP, or NO_QPN for any */
	u32 ops;		/* bits of enum segment_op, verbena_op or verbena_cmd_op */
	u32 directions;		/* of packets */
	char peer_port[FAULT_PEER_SIZE];	/* the port at the far end, or empty for any */
	bool has_peer_gid;	/* or, in its place, the address at the far end */
	u8 peer_gid[16];

	/* Which of those are struck: all, unless one of the first three is set. */
	u64 nth;
	u64 every;
	u32 rate;		/* out of FAULT_RATE_ONE */
	u64 seed;
	u64 limit;		/* the most strikes, or 0 */

	u64 delay;		/* DELAY; and the longest that REORDER waits to be overtaken */
	bool undetected;	/* CORRUPT: the ICRC is made to fit */
	u32 status;		/* enum verbena_wc_status or verbena_cmd_status */
	struct rejection rejection;
};

/* The far end of an event. @gid is NULL if there is none, as for a command. */
struct fault_peer {
	const u8 *gid;
	u16 lid;		/* on InfiniBand, where @gid may be all zero */
};

struct fault {
	struct fault_spec spec;
	const struct fabric *fabric;
	u32 id;
	u64 events;
	u64 strikes;
	u64 random;
	struct list node;	/* in port->faults */
	/* Requests that went on to the listener, whose replies are to be rejected. */
	struct pending_reject {
		bool waiting;
		u8 comm_id[4];
		u8 guid[8];
	} pending[FAULT_PENDING_REJECTS];
};

/* Returns NULL with @err set if @spec makes no sense on this port. */
struct fault *fault_add(struct fabric_port *port, const struct fault_spec *spec,
			struct error *err);
/* Packets that the rule has delayed still arrive. */
void fault_remove(struct fabric_port *port, struct fault *fault);

/*
 * For connections that are set up without packets. Call it once a request, for each
 * of the two ports. Returns what the request is to be rejected with, or NULL.
 */
const struct rejection *fault_reject_connection(struct fabric_port *port, const u8 *peer_ip);

bool fault_matches(const struct fault *fault, u32 qpn, unsigned int op, struct fault_peer peer);
/* Counts an event, if @fault matches it, and says whether the rule strikes. */
bool fault_strikes(struct fault *fault, u32 qpn, unsigned int op, struct fault_peer peer);

static inline bool fault_is_for_packets(const struct fault_spec *spec)
{
	return spec->action <= FAULT_REJECT;
}

#endif
