// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Traps, which make the subnet manager sweep at once and not at its next round. */
#include "fabric/infiniband/subnet.h"

/* Changes that come together share one trap, since opensm ignores a noisy node. */
#define TRAP_DELAY		(20 * NSEC_PER_MSEC)
#define TRAP_INTERVAL		(500 * NSEC_PER_MSEC)
#define TRAP_TRIES		20

static void describe(const struct ib_node *node, struct notice *notice)
{
	__be16 lid = node->port.settings.lid;

	notice->issuer_lid = lid;
	if (ib_is_switch(node)) {
		notice->type = NOTICE_GENERIC | NOTICE_URGENT;
		notice->producer[2] = NODE_TYPE_SWITCH;
		notice->trap = htobe16(TRAP_LINK_STATE);
		notice->switch_lid = lid;
	} else {
		notice->type = NOTICE_GENERIC | NOTICE_INFORMATION;
		notice->producer[2] = NODE_TYPE_ADAPTER;
		notice->trap = htobe16(TRAP_LOCAL_CHANGE);
		notice->local.lid = lid;
		notice->local.other_changes = node->trap.changes ? 1 : 0;
		notice->local.capabilities = htobe32(node->capabilities);
		notice->local.changes = htobe16(node->trap.changes);
	}
}

static void send_trap(struct timer *timer)
{
	struct ib_node *node = container_of(timer, struct ib_node, trap.timer);
	u16 sm_lid = be16toh(node->port.settings.sm_lid);
	struct mad smp = {
		.base_version = MAD_VERSION,
		.class = MAD_CLASS_SUBNET,
		.class_version = MAD_VERSION,
		.method = MAD_TRAP,
		.transaction = htobe64(node->trap.transaction),
		.attribute = htobe16(SMP_NOTICE),
	};

	/* The trap stays pending: the first sweep may already have passed the change. */
	if (!sm_lid)
		return;
	if (--node->trap.tries_left)
		timer_arm(node->sw->fabric->loop, timer, TRAP_INTERVAL);
	describe(node, &smp.notice);
	ib_smp_to_lid(node, &smp, sm_lid);
}

void ib_trap_init(struct ib_node *node)
{
	timer_init(&node->trap.timer, send_trap);
}

void ib_trap_raise(struct ib_node *node, u16 changes)
{
	if (ib_is_switch(node))
		node->sw->state_changed = true;
	node->trap.transaction++;
	node->trap.changes |= changes;
	node->trap.tries_left = TRAP_TRIES;
	timer_arm(node->sw->fabric->loop, &node->trap.timer, TRAP_DELAY);
}

void ib_trap_resume(struct ib_node *node)
{
	if (node->trap.tries_left && !timer_armed(&node->trap.timer))
		timer_arm(node->sw->fabric->loop, &node->trap.timer, TRAP_INTERVAL);
}

void ib_trap_repress(struct ib_node *node, const struct mad *smp)
{
	if ((u32)be64toh(smp->transaction) == node->trap.transaction)
		ib_trap_cancel(node);
}

void ib_trap_cancel(struct ib_node *node)
{
	node->trap.changes = 0;
	node->trap.tries_left = 0;
	timer_cancel(node->sw->fabric->loop, &node->trap.timer);
}
