// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The engine's answer to "verbena capture": it streams packets to a socket that it is given. */
#include "engine/control.h"
#include "engine/engine.h"
#include "fabric/inspect/capture.h"
#include "fabric/link.h"

static int handle_capture(struct control_request *request)
{
	u64 snap_length = json_get_u64(request->args, "snap_length");
	struct engine_port *found = control_port(request);
	struct fabric_port *port;

	if (!found)
		return -1;
	if (request->fd < 0 || !snap_length || snap_length > CAPTURE_MAX_LENGTH)
		return error_set(&request->error, "a capture needs a socket and a snap length");
	port = &found->link;
	if (capture_start(port, request->fd, snap_length, &request->error))
		return -1;
	request->fd = -1;
	json_set_u64(request->reply, "link_type", port->layer->pcap_link_type);
	return 0;
}

const struct control_handler capture_handlers[] = {
	{ "capture", handle_capture },
	{}
};
