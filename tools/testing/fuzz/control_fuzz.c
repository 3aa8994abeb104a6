// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Control requests, one a line. A line that begins with "L" comes with a listening
 * socket, and one that begins with "S" with a connected one.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "engine/control.h"
#include "engine/engine.h"
#include "fuzz.h"
#include "keeper/kept_memory.h"

static int make_socket(u8 kind)
{
	/* With no name, the kernel picks an abstract one. */
	struct sockaddr any = { .sa_family = AF_UNIX };
	int ends[2];

	if (kind == 'S') {
		must(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
		close(ends[1]);
		return ends[0];
	}
	ends[0] = socket(AF_UNIX, SOCK_STREAM, 0);
	must(!bind(ends[0], &any, sizeof(any.sa_family)) && !listen(ends[0], 1));
	return ends[0];
}

/* Whatever went in, what comes out is JSON. */
static void execute(struct engine *engine, const u8 *line, size_t length)
{
	bool with_socket = length && (*line == 'L' || *line == 'S');
	struct json_object *reply, *parsed;

	reply = control_execute(engine, (const char *)line + with_socket, length - with_socket,
				with_socket ? make_socket(*line) : -1);
	parsed = json_tokener_parse(json_object_to_json_string(reply));
	must(json_object_is_type(parsed, json_type_object));
	json_object_put(parsed);
	json_object_put(reply);
	scheduler_run_once(&engine->fabric.scheduler, false);
}

static void add_port(struct engine *engine, const char *description)
{
	struct port_config config;
	struct error err;

	must(!port_config_parse(&config, description, &err));
	must(engine_add_port(engine, &config, -1, &err));
}

void fuzz(struct input *input)
{
	static const struct settings settings;
	static struct engine engine;
	struct error err;
	int kept_fd = -1;
	struct kept *kept = kept_map(&kept_fd, &err);

	must(kept && !engine_init(&engine, &settings, kept, &err));
	add_port(&engine, "a,mac=02:00:00:00:00:01");
	add_port(&engine, "b,mac=02:00:00:00:00:02,transport=iwarp");
	add_port(&engine, "c,mac=02:00:00:00:00:03,transport=ib");

	while (input->left) {
		const u8 *end = memchr(input->bytes, '\n', input->left);
		size_t length = end ? (size_t)(end - input->bytes) : input->left;

		execute(&engine, input->bytes, length);
		input->bytes += length;
		input->left -= length;
		take(input, 1);
	}

	for_each_in(port, engine.ports)
		if (*port)
			engine_remove_port(&engine, *port);
	engine_destroy(&engine);
	kept_unmap(kept);
	close(kept_fd);
}
