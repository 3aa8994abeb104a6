// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <pcap/dlt.h>

#include "fabric/ethernet/ethernet.h"
#include "fabric/ethernet/roce.h"
#include "fabric/host/link.h"
#include "fabric/inspect/capture.h"
#include "fabric/link.h"
#include "fabric/path.h"

/* A name that no other port can be given, so that no switch forwards to a local port. */
#define HOST_NETWORK	"(host)"

static_assert(WIRE_MAX_FRAME <= VERBENA_LOCAL_MAX_FRAME);

static void send_to_host(struct fabric_port *from, struct segment *seg)
{
	struct local_session *session = container_of(from->port.dev.bus.frontend,
						     struct local_session, frontend);
	struct segment packet;
	size_t length;

	for (u32 i = 0; i < seg->packets; i++) {
		wire_slice(seg, i, &packet);
		length = roce_encode(&packet, local_session_reserve(session));
		if (!length) {
			seg->payload.faulted = true;
			return;
		}
		local_session_commit(session, length);
	}
}

static void forward(struct fabric_port *from, struct segment *seg)
{
	const struct device *dev = &from->port.dev;
	struct route *route = seg->route;

	if (gid_is_multicast(route->dgid)) {
		if (dev->num_mcast_groups)
			fabric_deliver(from, seg);
		send_to_host(from, seg);
	} else if (device_find_gid(dev, route->dgid, route->vlan)) {
		/* Between processes on one device there are no packets, and one copy. */
		fabric_cache_hop(from, from, route);
		fabric_deliver(from, seg);
	} else {
		send_to_host(from, seg);
	}
}

void host_link_receive(struct fabric_port *port, const u8 *frame, size_t length)
{
	enum reason reason = REASON_DROP_MALFORMED;
	struct roce_frame roce;
	struct segment seg;

	if (unlikely(port->tapped) && fabric_port_passes_traffic(port))
		capture_frame(port, frame, length);
	if (roce_recognize(&roce, frame, length))
		reason = roce_decode(&roce, &seg);
	if (reason)
		stats_failure(&port->port.dev.stats, "frame", OUTCOME_DROPPED, reason, NO_QPN);
	else
		path_receive(port, &seg);
}

static void carrier_changed(struct fabric_port *port)
{
	port->port.dev.link.state = port->enabled ? VERBENA_PORT_ACTIVE : VERBENA_PORT_DOWN;
	device_link_changed(&port->port.dev);
}

/* The interface is not the device's own, so the driver makes no raw QP to send frames. */
static const struct link_layer host_link_layer = {
	.add_port = ethernet_add_port,
	.remove_port = ethernet_remove_port,
	.carrier_changed = carrier_changed,
	.command = ethernet_command,
	.forward = forward,
	.encode = roce_encode,
	.pcap_link_type = DLT_EN10MB,
};

int host_link_add_port(struct fabric *fabric, struct fabric_port *port,
		       struct local_session *session, const struct device_config *config,
		       struct error *err)
{
	return fabric_add_port_on(&host_link_layer, fabric, port, &session->frontend, config,
				  HOST_NETWORK, err);
}
