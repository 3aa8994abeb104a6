// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Hooks fault rules and captures into the path of a port that has any. */
#include "fabric/inspect/capture.h"
#include "fabric/inspect/inspect.h"
#include "fabric/link.h"

static void inspect_remove_port(struct fabric_port *port)
{
	struct fault *fault, *next;

	list_for_each_entry_safe(fault, next, &port->faults, node)
		fault_remove(port, fault);
	capture_stop_all(port);
	held_destroy(port);
}

static const struct inspector inspector = {
	.capture = capture_segment,
	.apply_rules = fault_apply,
	.inject = fault_inject,
	.remove_port = inspect_remove_port,
};

void inspect_update(struct fabric_port *port)
{
	struct fault *fault;

	if (!port->inspector) {
		port->inspector = &inspector;
		held_init(port);
	}
	port->tapped = port->sniffed || !list_empty(&port->captures);
	port->port.dev.inject = false;
	list_for_each_entry(fault, &port->faults, node) {
		if (fault_is_for_packets(&fault->spec))
			port->tapped = true;
		else
			port->port.dev.inject = true;
	}
	fabric_forget_hops(port->fabric);
}
