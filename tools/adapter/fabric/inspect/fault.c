// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A port's list of rules, and when each one strikes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "fabric/inspect/cm_mad.h"
#include "fabric/inspect/inspect.h"

static int check_rejection(const struct fabric_port *port, const struct rejection *rejection,
			   struct error *err)
{
	if (port->port.dev.config.transport == VERBENA_TRANSPORT_IWARP) {
		if (rejection->reason != -ECONNREFUSED && rejection->reason != -ECONNRESET &&
		    rejection->reason != -ETIMEDOUT)
			return error_set(err, "on iWARP a reason is ECONNREFUSED, ECONNRESET or ETIMEDOUT");
		return 0;
	}
	if (rejection->reason < 0 || rejection->reason > UINT16_MAX)
		return error_set(err, "on RoCE and InfiniBand a reason is a number from 0 to %d",
				 UINT16_MAX);
	if (rejection->length > CM_REJ_PRIVATE_LENGTH)
		return error_set(err, "on RoCE and InfiniBand a reject has at most %d bytes of private data",
				 CM_REJ_PRIVATE_LENGTH);
	return 0;
}

static int check_peer(const struct fabric_port *port, const struct fault_spec *spec,
		      struct error *err)
{
	if (spec->peer_port[0] && !fabric_find_port(port->fabric, spec->peer_port))
		return error_set(err, "--peer: \"%s\" is neither an IP address nor the name of a port",
				 spec->peer_port);
	if (spec->has_peer_gid && !port->port.dev.rules->ethernet)
		return error_set(err, "--peer: InfiniBand packets carry no IP address; give the name of a port");
	return 0;
}

struct fault *fault_add(struct fabric_port *port, const struct fault_spec *spec, struct error *err)
{
	unsigned int count = 0;
	struct fault *fault;

	list_for_each_entry(fault, &port->faults, node)
		count++;
	if (count >= FAULT_MAX_RULES) {
		error_set(err, "port %s already has %d rules: delete some", fabric_port_name(port),
			  FAULT_MAX_RULES);
		return NULL;
	}
	if (spec->action == FAULT_MARK &&
	    port->port.dev.config.transport != VERBENA_TRANSPORT_ROCE) {
		error_set(err, "only RoCE packets can be marked");
		return NULL;
	}
	if (check_peer(port, spec, err) ||
	    (spec->action == FAULT_REJECT && check_rejection(port, &spec->rejection, err)))
		return NULL;

	fault = calloc(1, sizeof(*fault));
	if (!fault) {
		error_set_errno(err, "cannot add a rule");
		return NULL;
	}
	fault->spec = *spec;
	fault->fabric = port->fabric;
	fault->id = ++port->fabric->last_fault_id;
	/* Rules with one seed must not all pick the same events. */
	fault->random = spec->seed ^ (u64)spec->action << 56;
	list_add_tail(&fault->node, &port->faults);
	inspect_update(port);
	return fault;
}

void fault_remove(struct fabric_port *port, struct fault *fault)
{
	list_del(&fault->node);
	free(fault);
	inspect_update(port);
}

static bool is_chosen(struct fault *fault)
{
	const struct fault_spec *spec = &fault->spec;

	if (spec->limit && fault->strikes >= spec->limit)
		return false;
	if (spec->nth)
		return fault->events == spec->nth;
	if (spec->every)
		return fault->events % spec->every == 0;
	return !spec->rate || random_below(&fault->random, FAULT_RATE_ONE) < spec->rate;
}

static bool port_has_address(const struct fabric_port *port, struct fault_peer peer)
{
	const struct device *dev = &port->port.dev;

	if (!dev->rules->ethernet)
		return dev->link.lid && peer.lid >> dev->link.lmc == dev->link.lid >> dev->link.lmc;
	for (u32 i = 0; i < dev->gids_end; i++)
		if (dev->gids[i].valid &&
		    !memcmp(dev->gids[i].gid, peer.gid, sizeof(dev->gids[i].gid)))
			return true;
	return false;
}

/* A port is looked up each time, so that the rule follows its addresses as they change. */
static bool peer_matches(const struct fault *fault, struct fault_peer peer)
{
	const struct fault_spec *spec = &fault->spec;
	const struct fabric_port *port;

	if (spec->has_peer_gid)
		return peer.gid && !memcmp(spec->peer_gid, peer.gid, sizeof(spec->peer_gid));
	if (!spec->peer_port[0])
		return true;
	port = fabric_find_port(fault->fabric, spec->peer_port);
	return port && peer.gid && port_has_address(port, peer);
}

bool fault_matches(const struct fault *fault, u32 qpn, unsigned int op, struct fault_peer peer)
{
	return op < 32 && (fault->spec.ops & BIT(op)) &&
	       (fault->spec.qpn == NO_QPN || fault->spec.qpn == qpn) && peer_matches(fault, peer);
}

bool fault_strikes(struct fault *fault, u32 qpn, unsigned int op, struct fault_peer peer)
{
	if (!fault_matches(fault, qpn, op, peer))
		return false;
	fault->events++;
	if (!is_chosen(fault))
		return false;
	fault->strikes++;
	return true;
}

/* Rules spare the management QPs and the netdev's, which are not what the guest is testing. */
static bool is_infrastructure(const struct device *dev, u32 qpn)
{
	const struct qp *qp = qp_find(dev, qpn);

	return qpn <= VERBENA_QPN_GSI ||
	       (qp && qp->type == VERBENA_QP_RAW && qp->context == VERBENA_KERNEL_CONTEXT);
}

/* Only a connected QP has one far end. */
static struct fault_peer peer_of_qp(const struct device *dev, u32 qpn)
{
	const struct qp *qp = qp_find(dev, qpn);

	if (!qp || !qp->attr.has_av)
		return (struct fault_peer){};
	return (struct fault_peer){ qp->attr.av.dgid, le16toh(qp->attr.av.dlid) };
}

unsigned int fault_inject(struct device *dev, enum inject_point point, u32 qpn, unsigned int op)
{
	static const u8 actions[] = {
		[INJECT_COMMAND] = FAULT_COMMAND,
		[INJECT_SEND] = FAULT_ERROR,
		[INJECT_RECEIVE] = FAULT_ERROR,
		[INJECT_RNR] = FAULT_RNR,
	};
	bool only_by_number = point != INJECT_COMMAND && is_infrastructure(dev, qpn);
	unsigned int result = 0;
	struct fault *fault;

	list_for_each_entry(fault, &to_fabric_port(dev)->faults, node) {
		if (fault->spec.action != actions[point] ||
		    (only_by_number && fault->spec.qpn == NO_QPN))
			continue;
		if (fault_strikes(fault, qpn, op, peer_of_qp(dev, qpn)) && !result)
			result = point == INJECT_RNR ? 1 : fault->spec.status;
	}
	return result;
}

const struct rejection *fault_reject_connection(struct fabric_port *port, const u8 *peer_ip)
{
	const struct fault_peer peer = { .gid = peer_ip };
	const struct rejection *rejection = NULL;
	struct fault *fault;

	list_for_each_entry(fault, &port->faults, node)
		if (fault->spec.action == FAULT_REJECT &&
		    fault_strikes(fault, NO_QPN, SEG_SEND, peer) && !rejection)
			rejection = &fault->spec.rejection;
	return rejection;
}
