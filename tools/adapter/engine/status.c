// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The engine's answers to "verbena status". */
#include <arpa/inet.h>
#include <rdma/verbena_ring_wq.h>
#include <stdio.h>
#include <unistd.h>

#include "base/version.h"
#include "engine/control.h"
#include "engine/engine.h"
#include "engine/status.h"
#include "fabric/ethernet/addresses.h"
#include "transport/progress.h"
#include "transport/route.h"

/* QPs come a page at a time, so that listing 100,000 of them holds up no traffic. */
#define QP_PAGE 512

static const char *const device_states[] = {
	[VERBENA_HW_DISABLED] = "no driver",
	[VERBENA_HW_READY] = "running",
	[VERBENA_HW_FATAL] = "failed",
};

static const char *const link_states[] = {
	[VERBENA_PORT_DOWN] = "down",
	[VERBENA_PORT_INIT] = "init",
	[VERBENA_PORT_ARMED] = "armed",
	[VERBENA_PORT_ACTIVE] = "active",
};

static struct json_object *new_address(const u8 *gid)
{
	char text[INET6_ADDRSTRLEN];

	if (gid_is_ipv4(gid))
		inet_ntop(AF_INET, gid + IPV4_IN_GID, text, sizeof(text));
	else
		inet_ntop(AF_INET6, gid, text, sizeof(text));
	return json_object_new_string(text);
}

void status_describe_port(struct engine_port *port, struct json_object *object)
{
	const struct port_config *config = &port->kept->config;
	const struct device *dev = engine_port_device(port);
	bool attached = bus_attached(&dev->bus);
	const u8 *guid = dev->config.guid;
	char text[32];

	json_set_string(object, "name", config->name);
	json_set_string(object, "transport", transport_name(config->transport));
	if (engine_port_is_local(port)) {
		json_set_string(object, "netdev", port->netdev);
	} else {
		json_set_string(object, "socket", config->socket.path);
		json_set_string(object, "network", config->network);
		json_set_string(object, "irq", config->msix ? "msix" : "msi");
	}
	if (config->card_spec[0])
		json_set_string(object, "card", config->card_spec);
	json_object_object_add(object, "limits", card_to_json(dev->config.card));
	format_mac(text, config->mac);
	json_set_string(object, "mac", text);
	snprintf(text, sizeof(text), "%02x%02x:%02x%02x:%02x%02x:%02x%02x", guid[0], guid[1],
		 guid[2], guid[3], guid[4], guid[5], guid[6], guid[7]);
	json_set_string(object, "guid", text);

	json_set_bool(object, "up", !port->kept->down && !port->kept->silent);
	json_set_bool(object, "silent", port->kept->silent);
	if (port->link.group != NO_GROUP)
		json_set_u64(object, "partition_group", port->link.group);
	json_set_bool(object, "attached", attached);
	if (attached && !engine_port_is_local(port))
		json_set_u64(object, "client_pid", vfio_client_pid(&port->vfio));
	json_set_string(object, "state", attached ? device_states[dev->state] : "no guest");
	if (dev->bus.failure)
		json_set_string(object, "problem", dev->bus.failure);
	/* With no driver to take the interface down, only the cable counts. */
	json_set_string(object, "link", dev->running && !fabric_port_has_link(&port->link) ?
					"down" : link_states[dev->link.state]);
	json_set_u64(object, "gbps", dev->link.speed->gbps);
	json_set_u64(object, "active_mtu", dev->active_mtu);
	if (config->transport == VERBENA_TRANSPORT_IB)
		json_set_u64(object, "lid", dev->link.lid);
}

static void describe_stats(const struct stats *stats, struct json_object *object)
{
	struct json_object *counters = json_add_object(object, "counters");
	struct json_object *failures = json_add_array(object, "failures");
	const struct failure *failure;

	for (enum verbena_counter i = 0; i < VERBENA_COUNTERS; i++)
		json_set_u64(counters, counter_name(i), stats->counters[i]);

	for (unsigned int age = 0; (failure = stats_recent_failure(stats, age)); age++) {
		struct json_object *entry = json_append_object(failures);
		char text[256];

		failure_format(failure, text, sizeof(text));
		json_set_u64(entry, "time", failure->time);
		json_set_string(entry, "text", text);
		json_set_string(entry, "reason", reason_info(failure->reason).name);
		if (failure->qpn != NO_QPN)
			json_set_u64(entry, "qpn", failure->qpn);
		json_set_u64(entry, "repeats", failure->repeats);
	}
}

static u32 count_qps(const struct device *dev)
{
	u32 count = dev->qps.count;

	for (size_t i = 0; i < ARRAY_SIZE(dev->special_qps); i++)
		if (dev->special_qps[i])
			count++;
	return count;
}

static void describe_use(struct device *dev, struct json_object *object)
{
	struct json_object *gids = json_add_array(object, "gids");
	struct json_object *objects = json_add_object(object, "objects");
	struct json_object *delivered = json_add_object(object, "delivered");

	for (u32 i = 0; i < dev->gids_end; i++)
		if (dev->gids[i].valid)
			json_object_array_add(gids, new_address(dev->gids[i].gid));
	json_set_u64(objects, "qps", count_qps(dev));
	json_set_u64(objects, "cqs", dev->cqs.count);
	json_set_u64(objects, "srqs", dev->srqs.count);
	json_set_u64(objects, "mrs", dev->mrs.count);
	json_set_u64(objects, "dma_mappings", dev->bus.dma.count);
	json_set_u64(object, "memory_used", dev->memory_used);
	json_set_u64(delivered, "packets", dev->stats.delivered_packets);
	json_set_u64(delivered, "bytes", dev->stats.delivered_bytes);
	describe_stats(&dev->stats, object);
	status_describe_strict(dev, object);
}

static void describe_claims(const struct fabric_port *port, struct json_object *object)
{
	struct json_object *macs = json_add_array(object, "macs");
	struct json_object *waiting = json_add_array(object, "waiting");

	json_set_bool(object, "address_guard", port->network->guarded);
	for (unsigned int i = 0; i < MAX_CLAIMS; i++) {
		const struct claim *claim = &port->ethernet->claims[i];
		const struct address *address = &claim->address;
		const struct fabric_port *holder;
		struct json_object *entry;
		char mac[MAC_TEXT_SIZE];

		if (!claim->port)
			continue;
		format_mac(mac, address->bytes);
		if (!address->is_gid)
			json_object_array_add(macs, json_object_new_string(mac));
		holder = claim_waits_for(claim);
		if (!holder)
			continue;
		entry = json_append_object(waiting);
		json_object_object_add(entry, "address", address->is_gid ? new_address(address->bytes) :
									   json_object_new_string(mac));
		if (address->vlan != VERBENA_NO_VLAN)
			json_set_u64(entry, "vlan", address->vlan);
		json_set_string(entry, "held_by", fabric_port_name(holder));
	}
}

static void describe_uplink(struct uplink *uplink, struct json_object *object)
{
	struct error problem;

	json_set_string(object, "name", uplink->config.name);
	json_set_string(object, "network", uplink->network->name);
	json_set_bool(object, "connected", uplink->connected);
	json_set_u64(object, "mtu", uplink->mtu);
	if (uplink->group != NO_GROUP)
		json_set_u64(object, "partition_group", uplink->group);
	if (uplink_problem(uplink, &problem))
		json_set_string(object, "problem", problem.text);
	describe_stats(&uplink->stats, object);
}

static void describe_adapter(const struct engine *engine, struct json_object *object)
{
	json_set_string(object, "version", VERBENA_VERSION);
	json_set_u64(object, "keeper_pid", getppid());
	json_set_u64(object, "engine_pid", getpid());
	json_set_u64(object, "uptime", (clock_now() - engine->settings->started) / NSEC_PER_SEC);
	json_set_bool(object, "seccomp", engine->settings->sandbox);
	json_set_u64(object, "naps", engine->fabric.scheduler.waiter.naps);
	json_set_u64(object, "restarts", engine->kept->restarts);
	if (engine->kept->restarts)
		json_set_string(object, "last_restart", engine->kept->last_restart);
	json_set_u64(object, "crashes", engine->kept->crashes);
	if (engine->kept->crashes)
		json_set_string(object, "last_crash", engine->kept->last_crash);
}

/* With "port", it tells of that port alone. */
static int handle_status(struct control_request *request)
{
	struct engine *engine = request->engine;
	struct json_object *ports, *uplinks;
	struct engine_port *only = NULL;
	struct uplink *uplink;

	if (json_get_string(request->args, "port")) {
		only = control_port(request);
		if (!only)
			return -1;
	}
	describe_adapter(engine, request->reply);

	ports = json_add_array(request->reply, "ports");
	for (unsigned int i = 0; i < ARRAY_SIZE(engine->ports); i++) {
		struct engine_port *port = engine->ports[i];
		struct json_object *object;

		if (!port || (only && port != only))
			continue;
		object = json_append_object(ports);
		status_describe_port(port, object);
		describe_use(engine_port_device(port), object);
		if (port->link.ethernet)
			describe_claims(&port->link, object);
	}

	uplinks = json_add_array(request->reply, "uplinks");
	list_for_each_entry(uplink, &engine->fabric.uplinks, node)
		if (!only)
			describe_uplink(uplink, json_append_object(uplinks));
	return 0;
}

static void describe_queue(struct json_object *qp, const char *key, struct queue_use use)
{
	struct json_object *queue;

	if (!use.size)
		return;
	queue = json_add_object(qp, key);
	json_set_u64(queue, "posted", use.posted);
	json_set_u64(queue, "size", use.size);
}

static void describe_qp(struct qp *qp, struct json_object *object)
{
	const struct verbena_av *av = &qp->attr.av;
	struct qp_progress progress = qp_progress(qp);

	json_set_u64(object, "qpn", qp_number(qp));
	json_set_string(object, "type", qp_type_name(qp->type));
	json_set_string(object, "state", qp_state_name(qp->state));
	json_set_bool(object, "kernel", !qp->context);
	if (qp->owner.name[0])
		json_set_string(object, "process", qp->owner.name);
	if (qp->owner.pid)
		json_set_u64(object, "pid", le32toh(qp->owner.pid));
	describe_queue(object, "sends", progress.sends);
	describe_queue(object, "receives", progress.receives);
	if (progress.waits_for)
		json_set_string(object, "waits_for", progress.waits_for);
	if (verbena_is_datagram(qp->type) || qp->state < VERBENA_QPS_RTR || !qp->attr.dest_qpn)
		return;

	json_set_u64(object, "mtu", qp->attr.mtu);
	json_set_u64(object, "sq_psn", progress.sq_psn);
	json_set_u64(object, "rq_psn", progress.rq_psn);
	json_set_u64(object, "peer_qpn", qp->attr.dest_qpn);
	if (qp->dev->config.transport == VERBENA_TRANSPORT_IB)
		json_set_u64(object, "peer_lid", le16toh(av->dlid));
	else
		json_object_object_add(object, "peer", new_address(av->dgid));
}

/* The reply has "next", to be sent as "from", unless it is the last page. */
static int handle_qps(struct control_request *request)
{
	struct engine_port *port = control_port(request);
	u32 slot = json_get_u64(request->args, "from");
	struct json_object *qps;
	struct object *object;
	struct device *dev;

	if (!port)
		return -1;
	dev = engine_port_device(port);
	qps = json_add_array(request->reply, "qps");
	for (size_t i = 0; !slot && i < ARRAY_SIZE(dev->special_qps); i++)
		if (dev->special_qps[i])
			describe_qp(dev->special_qps[i], json_append_object(qps));

	while ((object = table_next(&dev->qps, &slot))) {
		describe_qp(container_of(object, struct qp, object), json_append_object(qps));
		if (json_object_array_length(qps) == QP_PAGE) {
			json_set_u64(request->reply, "next", slot);
			break;
		}
	}
	return 0;
}

const struct control_handler status_handlers[] = {
	{ "status", handle_status },
	{ "qps", handle_qps },
	{}
};
