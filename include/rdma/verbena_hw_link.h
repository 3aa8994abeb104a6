/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The part of the device ABI that concerns a port's link, and differs between transports.
 * The structures here go in the body of a struct verbena_cmd.
 */
#ifndef RDMA_VERBENA_HW_LINK_H
#define RDMA_VERBENA_HW_LINK_H

#include <rdma/verbena_hw.h>

/* Bits 8 to 15 of VERBENA_REG_FEATURES. */
#define VERBENA_FEATURE_PORT_SPEED	_BITUL(8)	/* see struct verbena_cmd_port */
#define VERBENA_FEATURE_PORT_COUNTERS	_BITUL(9)	/* an Ethernet port takes IB_MAD */
#define VERBENA_FEATURE_DSCP_MAP	_BITUL(10)	/* VERBENA_CMD_SET_DSCP_MAP */
#define VERBENA_FEATURE_STEERING	_BITUL(11)	/* VERBENA_QP_STEERED and flows */

enum verbena_width {
	VERBENA_WIDTH_1X		= 1,
	VERBENA_WIDTH_4X		= 2,
	VERBENA_WIDTH_8X		= 4,
};

enum verbena_lane_speed {
	VERBENA_LANE_QDR		= 4,	/* 10 Gb/s */
	VERBENA_LANE_FDR		= 16,	/* 14 */
	VERBENA_LANE_EDR		= 32,	/* 25 */
	VERBENA_LANE_HDR		= 64,	/* 50 */
	VERBENA_LANE_NDR		= 128,	/* 100 */
};

/* The comments name the struct verbena_cmd_* that each one uses. */
enum verbena_link_cmd_op {
	VERBENA_CMD_IB_SET_PORT		= VERBENA_CMD_LINK_FIRST,	/* ib_port */
	VERBENA_CMD_IB_MAD,		/* mad */
	VERBENA_CMD_IW_LISTEN,		/* iw_listen; returns @id */
	VERBENA_CMD_IW_UNLISTEN,	/* requests already fetched can still be answered */
	VERBENA_CMD_IW_CONNECT,		/* iw_conn, all of it; returns @id */
	VERBENA_CMD_IW_ACCEPT,		/* iw_conn: @qpn and @offer, which comes back */
	VERBENA_CMD_IW_REJECT,		/* iw_conn: the private data */
	VERBENA_CMD_IW_ABORT,		/* resets connection @id, with no event for this side */
	VERBENA_CMD_IW_NEXT_EVENT,	/* iw_event */
	VERBENA_CMD_SET_DSCP_MAP	= 0x90,		/* dscp_map */
	VERBENA_CMD_CREATE_FLOW,	/* flow; returns @id */
	VERBENA_CMD_DESTROY_FLOW,
};

/* Ethernet */

#define VERBENA_DSCPS			64
#define VERBENA_PRIORITIES		8

/*
 * The priority in the VLAN tag of a RoCE packet, by its DSCP. Where an entry is not below
 * VERBENA_PRIORITIES, as they all are after a reset, the address vector's SL counts.
 */
struct verbena_cmd_dscp_map {
	__u8 priorities[VERBENA_DSCPS];
};

static_assert(sizeof(struct verbena_cmd_dscp_map) == 64);

/* A flag of a raw QP on a RoCE port: it gets only the frames that flows send to it. */
#define VERBENA_QP_STEERED		_BITUL(7)

#define VERBENA_MAX_FLOWS		1024
/* Of the flows that match one frame, only this many get a copy. */
#define VERBENA_MAX_FLOW_COPIES		64
#define VERBENA_RSS_KEY_SIZE		40
#define VERBENA_RSS_MAX_LOG_SIZE	6

enum verbena_flow_layer {
	VERBENA_FLOW_VLAN		= 0x01,
	VERBENA_FLOW_IPV4		= 0x02,
	VERBENA_FLOW_IPV6		= 0x04,
	VERBENA_FLOW_TCP		= 0x08,
	VERBENA_FLOW_UDP		= 0x10,
};

/* A frame's headers. The fields of a layer that it lacks are zero. */
struct verbena_flow_fields {
	__u8 dmac[6];
	__u8 smac[6];
	__be16 ether_type;		/* after the VLAN tag, if there is one */
	__be16 vlan_tag;
	__u8 src_ip[16];		/* an IPv4 address takes the first four bytes */
	__u8 dst_ip[16];
	__be32 flow_label;
	__be16 src_port;
	__be16 dst_port;
	__u8 layers;			/* enum verbena_flow_layer */
	__u8 protocol;			/* these three are IPv6's counterparts too */
	__u8 tos;
	__u8 ttl;
	__u8 ip_flags;
	__u8 reserved[3];
};

static_assert(sizeof(struct verbena_flow_fields) == 64);

enum verbena_hash_field {
	VERBENA_HASH_SRC_IPV4		= 0x01,
	VERBENA_HASH_DST_IPV4		= 0x02,
	VERBENA_HASH_SRC_IPV6		= 0x04,
	VERBENA_HASH_DST_IPV6		= 0x08,
	VERBENA_HASH_SRC_PORT_TCP	= 0x10,
	VERBENA_HASH_DST_PORT_TCP	= 0x20,
	VERBENA_HASH_SRC_PORT_UDP	= 0x40,
	VERBENA_HASH_DST_PORT_UDP	= 0x80,
};

/* 1 << @log_size QPs, of which the low bits of a frame's Toeplitz hash choose one. */
struct verbena_rss {
	__u8 key[VERBENA_RSS_KEY_SIZE];
	__u8 hashed;			/* enum verbena_hash_field */
	__u8 log_size;
	__u8 reserved[2];
	__le32 qpns[1 << VERBENA_RSS_MAX_LOG_SIZE];
};

static_assert(sizeof(struct verbena_rss) == 300);

/* In the order in which they see a frame. */
enum verbena_flow_type {
	VERBENA_FLOW_SNIFFER,		/* a copy of all that is sent or received, RoCE included */
	VERBENA_FLOW_NORMAL,		/* traps the frame: later priorities and types miss it */
	VERBENA_FLOW_DEFAULT,		/* a copy of what QPs that are not steered get */
	VERBENA_FLOW_TYPES,
};

#define VERBENA_FLOW_DONT_TRAP		_BITUL(0)

/*
 * A frame matches if it has @value in the bits that @mask sets. While a port has flows, it
 * also takes frames for addresses that no port claims. Priority 0 comes first.
 */
struct verbena_cmd_flow {
	struct verbena_flow_fields value;
	struct verbena_flow_fields mask;
	struct verbena_rss to;
	__le16 priority;
	__u8 type;
	__u8 flags;
};

static_assert(sizeof(struct verbena_cmd_flow) == 432);

/* InfiniBand */

#define VERBENA_MAD_SIZE		256
#define VERBENA_NODE_DESC_SIZE		64

/* What the subnet management agent says of the port. The link stays down until it is set. */
struct verbena_cmd_ib_port {
	__u8 description[VERBENA_NODE_DESC_SIZE];
	__le32 capabilities;		/* the CapabilityMask of PortInfo */
};

static_assert(sizeof(struct verbena_cmd_ib_port) == 68);

/*
 * A Get or Set for the port's subnet management or performance agent, which
 * answers in place. The status is FAILED if no answer is due, as for a wrong
 * M_Key. The adapter answers SMPs from the link without the driver's help.
 * An Ethernet port has only the performance agent.
 */
struct verbena_cmd_mad {
	__u8 mad[VERBENA_MAD_SIZE];
};

static_assert(sizeof(struct verbena_cmd_mad) == 256);

/* iWARP */

#define VERBENA_IW_MAX_PRIVATE_DATA	255

/* An IPv4 address is mapped into IPv6. */
struct verbena_iw_addr {
	__u8 ip[16];
	__be16 port;
	__u8 reserved[2];
};

static_assert(sizeof(struct verbena_iw_addr) == 20);

#define VERBENA_IW_LISTEN_V6_ONLY	_BITUL(0)	/* "::" does not cover IPv4 */

/* Requests beyond @backlog unanswered ones wait their turn, or time out. */
struct verbena_cmd_iw_listen {
	struct verbena_iw_addr local;
	__le32 backlog;
	__le32 flags;
};

static_assert(sizeof(struct verbena_cmd_iw_listen) == 28);

/* What one side tells the other. Each side's @ord is lowered to the other's @ird. */
struct verbena_iw_offer {
	__u8 ird;			/* READs that it serves at once */
	__u8 ord;			/* READs that it issues at once */
	__u8 reserved[2];
	__u8 private_data_len;
	__u8 private_data[VERBENA_IW_MAX_PRIVATE_DATA];
};

static_assert(sizeof(struct verbena_iw_offer) == 260);

/*
 * The QP is RC, in INIT or RTR and not yet in a connection; the adapter takes it to
 * RTS. From there SQD closes the connection gracefully and ERR, RESET or
 * destruction abruptly. Either way both QPs end in ERR.
 *
 * ACCEPT and REJECT use up request @id even if they fail. They return NO_OBJECT if the
 * other side has given up, and ACCEPT also if it can no longer be reached. A successful
 * ACCEPT returns the other side's read depths.
 */
struct verbena_cmd_iw_conn {
	struct verbena_iw_addr local;
	struct verbena_iw_addr remote;
	__le32 qpn;
	struct verbena_iw_offer offer;
};

static_assert(sizeof(struct verbena_cmd_iw_conn) == 304);

enum verbena_iw_event_type {
	VERBENA_IW_EV_NONE,		/* wait for VERBENA_EV_IW_CM */
	VERBENA_IW_EV_REQUEST,		/* a new @id for @listener */
	VERBENA_IW_EV_REPLY,		/* to CONNECT; unless it is OK, @id is gone */
	VERBENA_IW_EV_CLOSED,		/* @id is gone */
};

enum verbena_iw_status {
	VERBENA_IW_OK,
	VERBENA_IW_REFUSED,		/* nothing listens, or the listener said no */
	VERBENA_IW_RESET,
	VERBENA_IW_TIMED_OUT,
	VERBENA_IW_NO_SOURCE,		/* the local address is not one of the port's */
	VERBENA_IW_NO_ROUTE,		/* the remote one is no iWARP port's in this network */
};

/* @offer is the other side's. */
struct verbena_cmd_iw_event {
	struct verbena_iw_addr local;
	struct verbena_iw_addr remote;
	__le32 id;
	__le32 listener;
	__u8 type;
	__u8 status;
	__u8 reserved[2];
	struct verbena_iw_offer offer;
};

static_assert(sizeof(struct verbena_cmd_iw_event) == 312);

#endif /* RDMA_VERBENA_HW_LINK_H */
