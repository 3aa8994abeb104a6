/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A network's InfiniBand subnet: one switch, and a channel adapter for each port.
 * Nothing here manages it. As on real equipment, a subnet manager in one of the
 * guests assigns the LIDs, fills the tables and activates the links.
 */
#ifndef VERBENA_FABRIC_INFINIBAND_SUBNET_H
#define VERBENA_FABRIC_INFINIBAND_SUBNET_H

#include "fabric/link.h"
#include "fabric/pma.h"

#define IB_SWITCH_PORTS		64
#define IB_MULTICAST_LIDS	4096
/* A multicast table entry has 16 ports to a word, and port 0 counts. */
#define IB_MULTICAST_WORDS	(IB_SWITCH_PORTS / 16 + 1)
#define IB_NO_PORT		0xff
#define IB_ADAPTER_PORT		1

/* One end of a link, or the switch's management port. */
struct ib_port {
	struct ib_adapter *adapter;	/* on this link, at either end; or NULL */
	enum verbena_port_state state;
	bool disabled;
	struct pma_port counters;
	struct port_info settings;	/* only what a subnet manager can set */
};

/* A notice that is repeated until the subnet manager acknowledges it. */
struct ib_trap {
	struct timer timer;
	u32 transaction;		/* 32 bits, since Linux uses the ID's upper half */
	u16 changes;
	u8 tries_left;
};

/* What the switch and a channel adapter have in common. */
struct ib_node {
	struct ib_switch *sw;
	struct ib_port port;		/* the one that has the LID */
	u32 capabilities;
	u64 mkey_lease_end;		/* 0 unless a wrong M_Key has started the lease */
	struct ib_trap trap;
	u16 pkeys[VERBENA_MAX_PKEYS];
	u8 guid[8];
	u8 description[VERBENA_NODE_DESC_SIZE];
};

struct ib_adapter {
	struct ib_node node;
	struct fabric_port *port;
	u8 switch_port;
	bool started;			/* by its driver, since the last reset */
};

struct ib_switch {
	struct ib_node node;
	struct fabric *fabric;
	u32 num_adapters;
	u16 linear_top;
	u8 life_time;
	bool state_changed;
	struct ib_port ports[IB_SWITCH_PORTS];	/* see ib_switch_port() */
	u8 linear[FIRST_MULTICAST_LID];
	u16 multicast[IB_MULTICAST_LIDS][IB_MULTICAST_WORDS];
};

static inline bool ib_is_switch(const struct ib_node *node)
{
	return node == &node->sw->node;
}

/* Returns NULL if there is no port of that number. */
static inline struct ib_port *ib_switch_port(struct ib_switch *sw, u32 number)
{
	if (number > IB_SWITCH_PORTS)
		return NULL;
	return number ? &sw->ports[number - 1] : &sw->node.port;
}

/* The same for any node. An adapter's only port also answers to number 0. */
static inline struct ib_port *ib_node_port(struct ib_node *node, u32 number)
{
	if (ib_is_switch(node))
		return ib_switch_port(node->sw, number);
	return number <= IB_ADAPTER_PORT ? &node->port : NULL;
}

/* The switch's end of the link. */
static inline struct ib_port *ib_far_end(struct ib_adapter *adapter)
{
	return &adapter->node.sw->ports[adapter->switch_port - 1];
}

static inline u16 ib_lid(const struct ib_node *node)
{
	return be16toh(node->port.settings.lid);
}

static inline bool ib_has_lid(const struct ib_node *node, u16 lid)
{
	unsigned int lmc = node->port.settings.protection_lmc & PORT_LMC_MASK;

	return ib_lid(node) && lid >> lmc == ib_lid(node) >> lmc;
}

/* link.c */
/* Takes the link down, and up again as far as INIT if both ends allow it. */
void ib_link_retrain(struct ib_adapter *adapter);
/* Copies the port's settings to where its guest reads them, and raises an event. */
void ib_link_publish(struct ib_adapter *adapter);
/* Turns a Get or Set for the performance agent of @node into its response. */
void ib_pma_run(struct ib_node *node, struct mad *mad);

/* switch.c */
void ib_forward(struct fabric_port *from, struct segment *seg);
/* Returns the node that the forwarding table leads to, if it has @lid; or NULL. */
struct ib_node *ib_switch_lookup(struct ib_switch *sw, u16 lid);
/* Makes @seg of a MAD in the adapter's own memory, between two QPs of number @qpn. */
void ib_mad_segment(struct segment *seg, struct route *route, const struct mad *mad, u32 qpn);
/* fabric_deliver() for an agent's response. */
void ib_deliver_reply(struct fabric_port *to, struct segment *seg);

/* smp.c. These route an SMP, and return why it was dropped or REASON_NONE. */
enum reason ib_smp_from_guest(struct ib_adapter *from, struct mad *smp, u16 dlid);
enum reason ib_smp_to_lid(struct ib_node *from, struct mad *smp, u16 dlid);

/* sma.c */
/* Whether an SMP is for the agent, and not for a subnet manager behind it. */
bool ib_sma_claims(const struct mad *smp);
/* Runs an SMP that came in at @local_port. Returns whether it has become a response. */
bool ib_sma_run(struct ib_node *node, u8 local_port, struct mad *smp);

/* port_info.c */
void ib_port_init(struct ib_port *port, struct ib_adapter *adapter);
void ib_port_info_get(const struct ib_node *node, const struct ib_port *port,
		      struct port_info *info);
enum mad_status ib_port_info_set(struct ib_node *node, struct ib_port *port,
				 const struct port_info *info);

/* trap.c */
void ib_trap_init(struct ib_node *node);
/* The switch reports that a link changed; an adapter reports its capabilities and @changes. */
void ib_trap_raise(struct ib_node *node, u16 changes);
/* The subnet manager's address may have changed. */
void ib_trap_resume(struct ib_node *node);
void ib_trap_repress(struct ib_node *node, const struct mad *smp);
void ib_trap_cancel(struct ib_node *node);

/* wire.c */
size_t ib_encode(struct segment *seg, u8 *frame);

#endif
