// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "plumbing.h"

int memory_file(u64 size)
{
	int fd = memfd_create("guest", MFD_CLOEXEC);

	must(fd >= 0 && !ftruncate(fd, (off_t)size));
	return fd;
}

void write_file(const char *path, const char *text, mode_t mode)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);

	must(fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text));
	close(fd);
}

const char *status_text(struct server *server, const char *pointer)
{
	static char output[1 << 20];
	struct json_object *status, *member;

	/* An engine that is being replaced may take a request with it. */
	eventually(!server_ctl(server, output, "status", "--json"));
	status = json_tokener_parse(output);
	must(status);
	if (json_pointer_get(status, pointer, &member))
		output[0] = '\0';
	else
		snprintf(output, sizeof(output), "%s", json_object_get_string(member));
	json_object_put(status);
	return output;
}

u64 status_number(struct server *server, const char *pointer)
{
	const char *text = status_text(server, pointer);

	must(*text);
	return strtoull(text, NULL, 10);
}

int server_setup(void **state)
{
	*state = server_start(2, NULL, (const char *const []){ "--quiet", NULL });
	return 0;
}

int server_teardown(void **state)
{
	return server_stop(*state);
}

void expect_guests_talk(struct guest *a, struct guest *b)
{
	struct end from, to;

	guest_probe(a);
	guest_probe(b);
	from = end_create(a, VERBENA_QP_RC);
	to = end_create(b, VERBENA_QP_RC);
	qp_connect(from.qp, to.qp);
	expect_traffic(&from, &to, 20000);
}
