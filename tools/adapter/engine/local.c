// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Nothing of a local port is kept. When an engine has gone, the keeper closes its sessions,
 * and the kernel resets each device and offers its link to the next engine.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/json.h"
#include "engine/engine.h"
#include "engine/resident.h"
#include "engine/status.h"
#include "fabric/host/link.h"

#define RETRY_TIME	(100 * NSEC_PER_MSEC)
#define SUFFIX_SIZE	sizeof("-65535")

struct local_port {
	struct engine_port port;
	struct kept_port kept;
	struct engine *engine;
	unsigned int index;	/* in engine->ports */
	int fd;
	struct local_session session;
};

static struct local_port *to_local_port(struct engine_port *port)
{
	return container_of(port, struct local_port, port);
}

static void remove_port(struct local_port *port)
{
	fabric_remove_port(&port->port.link);
	port->engine->ports[port->index] = NULL;
	close(port->fd);
	free(port);
}

static void receive(struct local_session *session, const u8 *frame, size_t length)
{
	host_link_receive(&container_of(session, struct local_port, session)->port.link, frame,
			  length);
}

static void closed(struct local_session *session)
{
	struct local_port *port = container_of(session, struct local_port, session);

	log_info("port %s: its link was deleted", port->kept.config.name);
	status_keep_reports(port->engine, engine_port_device(&port->port));
	remove_port(port);
}

static const struct local_session_ops session_ops = { .receive = receive, .closed = closed };

/* A port is called after its RDMA device, with a number added if another port has that name. */
static void choose_name(struct engine *engine, const char *device, char name[NAME_SIZE])
{
	struct engine_port *other;

	snprintf(name, NAME_SIZE, "%.*s", NAME_SIZE - 1, device);
	/* The link that had the name before may be gone, with the news still unread. */
	other = engine_find_port(engine, name);
	if (other && engine_port_is_local(other))
		local_session_poll(&to_local_port(other)->session);

	for (u16 number = 2; engine_find_port(engine, name); number++)
		snprintf(name, NAME_SIZE, "%.*s-%u", (int)(NAME_SIZE - SUFFIX_SIZE), device, number);
}

static int start_port(struct local_port *port, const struct verbena_local_accept *link,
		      struct error *err)
{
	struct port_config *config = &port->kept.config;
	struct device_config device = { .name = config->name, .resident = true };
	struct engine *engine = port->engine;

	choose_name(engine, link->name, config->name);
	for (port->index = MAX_PORTS; port->index < ARRAY_SIZE(engine->ports); port->index++)
		if (!engine->ports[port->index])
			break;
	if (port->index == ARRAY_SIZE(engine->ports))
		return error_set(err, "an adapter can have at most %d links", MAX_LOCAL_PORTS);

	memcpy(config->mac, link->mac, sizeof(config->mac));
	memcpy(port->port.netdev, link->netdev, sizeof(port->port.netdev));
	if (engine->settings->link_strict.on)
		device.strict = &engine->settings->link_strict;
	engine_set_identity(&device, link->mac);
	/* VLANs share their MAC, and consumers such as NVMe-oF tell devices apart by GUID. */
	if (link->vlan) {
		device.guid[3] = link->vlan >> 8;
		device.guid[4] = link->vlan;
	}
	local_session_init(&port->session, port->fd, link->window_size, &session_ops);
	if (host_link_add_port(&engine->fabric, &port->port.link, &port->session, &device, err))
		return -1;

	port->port.kept = &port->kept;
	engine->ports[port->index] = &port->port;
	local_session_announce(&port->session);
	log_info("port %s: added on %s", config->name, link->netdev);
	return 0;
}

static void accept_link(struct engine *engine)
{
	struct watch *watch = &engine->local.control;
	struct verbena_local_accept link = { .version = VERBENA_LOCAL_VERSION };
	int fd = ioctl(watch->fd, VERBENA_LOCAL_ACCEPT, &link);
	struct local_port *port;
	struct error err;

	if (fd < 0 && errno == EPROTO) {
		log_error("verbena_local.ko is from another release than this program, so no link can be served");
		loop_unwatch(&engine->loop, watch);
	} else if (fd < 0 && errno != EAGAIN) {
		log_error("cannot take a link: %s", strerror(errno));
		loop_unwatch(&engine->loop, watch);
		timer_arm(&engine->loop, &engine->local.retry, NSEC_PER_SEC);
	}
	if (fd < 0)
		return;

	if (!engine->local.resident && !make_resident())
		log_warn("cannot lock memory, so storage on a link may hang when memory is short: raise \"ulimit -l\" to unlimited");
	engine->local.resident = true;

	port = calloc(1, sizeof(*port));
	if (port) {
		port->engine = engine;
		port->fd = fd;
		if (!start_port(port, &link, &err))
			return;
	}
	log_error("cannot serve link %s: %s", link.name, port ? err.text : "out of memory");
	free(port);
	close(fd);
}

static void control_ready(struct watch *watch, u32 events)
{
	struct engine *engine = container_of(watch, struct engine, local.control);

	if (!(events & EPOLLHUP)) {
		accept_link(engine);
		return;
	}
	/* The last link has gone. The keeper opens the node again for the next. */
	loop_unwatch(&engine->loop, watch);
	close(watch->fd);
	WRITE_ONCE(engine->kept->local_fd, -1);
	timer_arm(&engine->loop, &engine->local.retry, RETRY_TIME);
}

static void watch_control(struct timer *timer)
{
	struct engine *engine = container_of(timer, struct engine, local.retry);
	int fd = READ_ONCE(engine->kept->local_fd);

	if (fd < 0 || loop_watch(&engine->loop, &engine->local.control, fd, EPOLLIN, control_ready))
		timer_arm(&engine->loop, timer, RETRY_TIME);
}

void local_ports_start(struct engine *engine)
{
	timer_init(&engine->local.retry, watch_control);
	watch_control(&engine->local.retry);
}

void local_ports_stop(struct engine *engine)
{
	for (unsigned int i = MAX_PORTS; i < ARRAY_SIZE(engine->ports); i++)
		if (engine->ports[i])
			remove_port(to_local_port(engine->ports[i]));
	json_object_put(engine->local.reports_of_deleted);
}
