/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One device with one port: its identity, addresses, objects and counters. */
#ifndef VERBENA_DEVICE_DEVICE_H
#define VERBENA_DEVICE_DEVICE_H

#include <rdma/verbena_hw_link.h>

#include "bus/bus.h"
#include "device/card.h"
#include "device/event.h"
#include "device/stats.h"
#include "device/table.h"

#define DEVICE_FIRMWARE		0x000100

/*
 * What the processes of one guest may ask of the adapter. Its kernel may have an eighth more of
 * each object, so that no user can keep a kernel consumer from connecting. The driver holds
 * processes to their share of QPs, CQs, SRQs, keys and listeners, and the adapter does the rest.
 */
#define WITH_RESERVE(count)	((count) + (count) / 8)
#define DEVICE_MAX_QPS		131072
#define DEVICE_MAX_CQS		131072
#define DEVICE_MAX_SRQS		65536
#define DEVICE_MAX_MRS		524288
#define DEVICE_MAX_MR_SIZE	BIT_ULL(44)
#define DEVICE_MAX_RAW_QPS	64
#define DEVICE_MAX_MCAST_GROUPS	1024
#define DEVICE_MAX_MCAST_QPS	256
/* Enough for all of those at once, so that users cannot take the kernel's reserve this way. */
#define DEVICE_MAX_MEMORY	(1ULL << 30)

#define DEFAULT_PKEY		0xffff
#define PKEY_FULL_MEMBER	0x8000
#define MIN_PATH_MTU		256
#define MAX_PATH_MTU		4096

struct device;
struct qp;
struct qp_ops;
struct route;
struct segment;

struct gid_entry {
	u8 gid[16];
	u8 mac[6];
	u16 vlan;		/* or VERBENA_NO_VLAN */
	bool valid;
};

struct ethernet_config {
	u16 mtu;
	bool up;
	bool promiscuous;
	u8 num_macs;
	u8 macs[VERBENA_MAX_MACS][6];
};

struct link_speed {
	u16 gbps;
	u8 width;		/* enum verbena_width */
	u8 lane_speed;		/* enum verbena_lane_speed */
};

/* What the guest sees of its link. The fabric writes it, then calls device_link_changed(). */
struct link_status {
	enum verbena_port_state state;
	const struct link_speed *speed;
	u16 lid;
	u16 sm_lid;
	u8 lmc;
	u8 sm_sl;
	u8 subnet_timeout;
	u8 gid_prefix[8];
	u16 pkeys[VERBENA_MAX_PKEYS];
};

/* Where a fault rule can strike inside a port, what @op is, and what inject() returns. */
enum inject_point {
	INJECT_COMMAND,		/* enum verbena_cmd_op; enum verbena_cmd_status */
	INJECT_SEND,		/* enum verbena_op, once a request; enum verbena_wc_status */
	INJECT_RECEIVE,		/* VERBENA_OP_RECV*, on its last packet; enum verbena_wc_status */
	INJECT_RNR,		/* VERBENA_OP_RECV*; true to act as if none were posted */
};

/* What a port needs from the fabric that it is plugged into. All are required. */
struct link_ops {
	/*
	 * Sends all of @seg or, by returning false, none of it; the port then waits
	 * for port_resume(). A dropped segment counts as sent. If the payload cannot
	 * be read, seg->payload.faulted is left set and the sender fails.
	 */
	bool (*transmit)(struct device *dev, struct segment *seg);
	/* The device to which transmit() would hand a segment on @route untouched, or NULL. */
	struct device *(*neighbour)(struct device *dev, const struct route *route);
	/* Like transmit(), for a frame in the adapter's own memory, whose sum it made if @csum_ok. */
	bool (*transmit_frame)(const struct qp *qp, const u8 *frame, size_t length, bool csum_ok);

	/* dev->gids, dev->ethernet or dev->running changed. */
	void (*changed)(struct device *dev);
	/* Every object is about to be destroyed. */
	void (*reset)(struct device *dev);
	/* After that: destroys one of the link's own objects, or returns false if none is left. */
	bool (*destroy_any)(struct device *dev);

	/* Runs a command from VERBENA_CMD_LINK_FIRST up; @cmd is the adapter's copy. */
	enum verbena_cmd_status (*command)(struct device *dev, struct verbena_cmd *cmd);
	/* @qp, whose @link_data is set, has changed state. Destruction goes through RESET. */
	void (*qp_changed)(struct device *dev, struct qp *qp);
	/* Asked only while dev->inject is set. Returns 0 to let the event be. */
	unsigned int (*inject)(struct device *dev, enum inject_point point, u32 qpn,
			       unsigned int op);
};

#define MAX_SUPPRESSIONS	32

struct suppression {
	u32 rules;		/* bits of enum verbena_rule */
	char function[52];	/* a pattern for fnmatch() */
};

struct strict_config {
	bool on;
	bool has_seed;
	unsigned int seed;
	unsigned int num_suppressions;
	struct suppression suppressions[MAX_SUPPRESSIONS];
};

struct device_config {
	const char *name;	/* not copied */
	const struct card *card;	/* nor this; NULL for verbena_card */
	const struct strict_config *strict;	/* not copied; NULL on an ordinary port */
	enum verbena_transport transport;
	bool resident;		/* its objects must cause no page fault once they exist */
	u8 mac[6];
	u8 guid[8];
};

/* How the transports differ, besides addressing and connection set-up. */
struct transport_rules {
	u32 qp_types;		/* bits of enum verbena_qp_type */
	u32 read_sink_access;
	u8 max_read_sge;
	bool rnr_retry;
	bool ethernet;
};

/* The state of paging.c. */
struct paging {
	u32 regions;		/* that are on-demand */
	bool in_section;
	u32 sections;		/* these two count all that there have been */
	u32 faults;
	struct list unfetched;	/* faults that the driver has yet to ask for */
};

struct device {
	/* READY, and the bus allows DMA: only then is guest memory touched. */
	bool running;
	bool inject;		/* the fabric sets it while it has rules for inject() */
	bool polling_commands;
	bool command_event_due;
	enum verbena_hw_state state;
	u32 address_generation;	/* changes with @gids and @link; never 0 */
	const struct transport_rules *rules;
	const struct link_ops *link_ops;
	const struct qp_ops *qp_ops;
	struct loop *loop;
	struct paging paging;

	struct table qps;
	struct table mrs;
	struct table cqs;
	struct table srqs;
	struct qp *special_qps[2];
	struct list all_qps;
	struct list raw_qps;
	struct list mcast_groups;
	struct list filled_cqs;	/* those whose arming has yet to be looked at */
	u32 num_raw_qps;
	u32 num_mcast_groups;
	u64 memory_used;
	struct timer reset_timer;	/* armed while bus.resetting */

	struct stats stats;
	struct reports *reports;	/* NULL on an ordinary port */
	struct events events;
	u64 cmd_ring;
	u32 cmd_index;

	struct device_config config;
	struct link_status link;
	struct ethernet_config ethernet;
	struct verbena_cmd_dscp_map dscp_map;
	struct gid_entry gids[VERBENA_MAX_GIDS];
	u32 gids_end;		/* no entry at or above this index is valid */
	u32 active_mtu;		/* bytes */

	struct bus bus;
};

/* Use port_init(), which supplies @qp_ops. */
int device_init(struct device *dev, struct loop *loop, struct bus_frontend *frontend,
		const struct device_config *config, const struct link_ops *link_ops,
		const struct qp_ops *qp_ops);
void device_destroy(struct device *dev);

/* Stops all DMA and asks the guest for a reset. It frees nothing, so any context will do. */
void device_fail(struct device *dev, const char *why);

/* Memory that a guest can ask for. Zeroed; NULL past DEVICE_MAX_MEMORY. */
void *device_alloc(struct device *dev, size_t size);
void device_free(struct device *dev, void *memory, size_t size);
/* The same for a structure that begins with a struct object, which gets its number. */
void *device_new_object(struct device *dev, struct table *table, size_t size);
void device_delete_object(struct device *dev, struct table *table, struct object *object,
			  size_t size);

/* Whether @context may add one to @count objects. Processes may have @share, of at most @most. */
static inline bool device_has_room(u32 context, u32 count, u32 share, u32 most)
{
	return count < (context == VERBENA_KERNEL_CONTEXT ? WITH_RESERVE(most) : share);
}

/* The clock of completion timestamps. */
u64 device_clock(void);

/* Tells the guest that dev->link changed. On InfiniBand it also remakes GID 0. */
void device_link_changed(struct device *dev);
/* Returns the entry for an address, or NULL. */
const struct gid_entry *device_find_gid(const struct device *dev, const u8 *gid, u16 vlan);

static inline unsigned int device_inject(struct device *dev, enum inject_point point, u32 qpn,
					 unsigned int op)
{
	return unlikely(dev->inject) ? dev->link_ops->inject(dev, point, qpn, op) : 0;
}

#endif
