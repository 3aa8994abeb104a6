// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/control.h"
#include "engine/engine.h"
#include "fabric/speed.h"

void engine_set_identity(struct device_config *config, const u8 *mac)
{
	/* The modified EUI-64, as for an IPv6 link-local address. */
	const u8 eui64[] = { mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5] };

	memcpy(config->mac, mac, sizeof(config->mac));
	memcpy(config->guid, eui64, sizeof(eui64));
}

static struct engine_port *start_port(struct engine *engine, unsigned int index, struct error *err)
{
	struct kept_port *kept = &engine->kept->ports[index];
	struct engine_port *port = calloc(1, sizeof(*port));
	struct device_config config = {
		.name = kept->config.name,
		.card = &kept->config.card,
		.strict = kept->config.strict.on ? &kept->config.strict : NULL,
		.transport = kept->config.transport,
	};

	if (!port) {
		error_set(err, "out of memory");
		return NULL;
	}
	engine_set_identity(&config, kept->config.mac);
	vfio_dev_init(&port->vfio, &engine->kept->vfio[index], kept->config.msix);
	port->vfio.maps_reader_fd = engine->settings->maps_reader_fd;
	if (fabric_add_port(&engine->fabric, &port->link, &port->vfio.frontend, &config,
			    kept->config.network, err)) {
		free(port);
		return NULL;
	}
	if (config.strict)
		log_info("port %s: strict, with seed=%u", config.name, config.strict->seed);
	port->kept = kept;
	engine_update_link(port);
	engine->ports[index] = port;
	return port;
}

static void stop_port(struct engine *engine, unsigned int index)
{
	fabric_remove_port(&engine->ports[index]->link);
	free(engine->ports[index]);
	engine->ports[index] = NULL;
}

struct engine_port *engine_add_port(struct engine *engine, const struct port_config *config,
				    int listen_fd, struct error *err)
{
	int fd = listen_fd < 0 ? -1 : fcntl(listen_fd, F_DUPFD_CLOEXEC, 0);
	struct engine_port *port;
	int index;

	if (listen_fd >= 0 && (fd < 0 || fcntl(fd, F_SETFL, O_NONBLOCK)))
		index = error_set_errno(err, "cannot keep the port's socket");
	else
		index = kept_add_port(engine->kept, config, fd, err);
	if (index < 0) {
		if (fd >= 0)
			close(fd);
		return NULL;
	}

	port = start_port(engine, index, err);
	if (port)
		log_info("port %s: added", config->name);
	else
		kept_remove_port(engine->kept, index);
	return port;
}

void engine_remove_port(struct engine *engine, struct engine_port *port)
{
	unsigned int index = port->kept - engine->kept->ports;

	vfio_dev_disconnect(&port->vfio);
	log_info("port %s: removed", port->kept->config.name);
	stop_port(engine, index);
	kept_remove_port(engine->kept, index);
}

void engine_update_link(struct engine_port *port)
{
	const struct link_speed *speed;
	struct error ignored;

	fabric_enable_port(&port->link, !port->kept->down);
	fabric_silence_port(&port->link, port->kept->silent);
	speed = link_speed_find(port->kept->config.gbps, &ignored);
	if (speed)
		fabric_set_speed(&port->link, speed);
}

struct engine_port *engine_find_port(struct engine *engine, const char *name)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(engine->ports); i++) {
		struct engine_port *port = engine->ports[i];

		if (port && (!strcmp(port->kept->config.name, name) ||
			     !strcmp(port->kept->config.socket.path, name)))
			return port;
	}
	return NULL;
}

int engine_init(struct engine *engine, const struct settings *settings, struct kept *kept,
		struct error *err)
{
	*engine = (struct engine){ .settings = settings, .kept = kept };
	if (loop_init(&engine->loop))
		return error_set_errno(err, "cannot make the event loop");
	fabric_init(&engine->fabric, &engine->loop);
	engine->fabric.scheduler.waiter.mode = settings->poll_mode;
	engine->fabric.guard_settings = settings->guards;
	engine->fabric.num_guard_settings = settings->guard_count;
	return 0;
}

void engine_destroy(struct engine *engine)
{
	local_ports_stop(engine);
	for (unsigned int i = 0; i < MAX_PORTS; i++)
		if (engine->ports[i])
			stop_port(engine, i);
	fabric_destroy(&engine->fabric);
	loop_destroy(&engine->loop);
}

static void beat(struct timer *timer)
{
	struct engine *engine = container_of(timer, struct engine, heartbeat);

	WRITE_ONCE(engine->kept->heartbeat, engine->kept->heartbeat + 1);
	timer_arm(&engine->loop, timer, HEARTBEAT_PERIOD);
}

static void stop_requested(struct watch *watch, u32 events)
{
	container_of(watch, struct engine, stop_request)->stopping = true;
}

static int start_kept_ports(struct engine *engine, struct error *err)
{
	struct kept *kept = engine->kept;

	for (unsigned int i = 0; i < MAX_PORTS; i++) {
		if (kept->ports[i].used && !start_port(engine, i, err))
			return -1;
		/* Indexing many large DMA tables is slow, but it is not a stall. */
		if (kept->heartbeat)
			WRITE_ONCE(kept->heartbeat, kept->heartbeat + 1);
	}
	return 0;
}

int engine_run(struct engine *engine, int stop_fd, struct error *err)
{
	struct control_server control;

	if (start_kept_ports(engine, err))
		return -1;
	if (loop_watch(&engine->loop, &engine->stop_request, stop_fd, EPOLLIN, stop_requested) ||
	    control_start(&control, engine, engine->settings->control_fd))
		return error_set_errno(err, "cannot start the engine");
	if (engine->settings->local)
		local_ports_start(engine);
	if (!engine->kept->heartbeat)
		log_info("ready; the control socket is %s", engine->settings->control.path);
	timer_init(&engine->heartbeat, beat);
	beat(&engine->heartbeat);

	while (!engine->stopping)
		scheduler_run_once(&engine->fabric.scheduler, true);
	control_stop(&control);
	return 0;
}
