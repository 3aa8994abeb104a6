// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The subcommands' side of the control socket. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/socket.h"
#include "cli/cli.h"
#include "engine/protocol.h"

/* Long enough for the keeper to replace a stalled engine on a busy machine. */
#define REPLY_TIMEOUT_SECONDS 20

const char *cli_default_directory(void)
{
	const char *runtime = geteuid() ? getenv("XDG_RUNTIME_DIR") : "/run";
	static char path[PATH_MAX];
	struct stat st;

	if (runtime && *runtime) {
		snprintf(path, sizeof(path), "%s/verbena", runtime);
		return path;
	}
	snprintf(path, sizeof(path), "/tmp/verbena-%u", geteuid());
	if (!lstat(path, &st) && (st.st_uid != geteuid() || !S_ISDIR(st.st_mode)))
		cli_die("%s is not a directory of yours: name a control socket with --control",
			path);
	return path;
}

const char *cli_chosen_control(void)
{
	const char *variable = getenv("VERBENA_CONTROL");

	return cli.control ?: (variable && *variable ? variable : NULL);
}

const char *cli_control_path(void)
{
	static char path[PATH_MAX + NAME_MAX];

	if (cli_chosen_control())
		return cli_chosen_control();
	snprintf(path, sizeof(path), "%s/control.sock", cli_default_directory());
	return path;
}

struct json_object *cli_request(const char *name)
{
	struct json_object *request = json_object_new_object();

	json_set_string(request, "request", name);
	return request;
}

void cli_set_port(struct json_object *request, const char *port)
{
	char path[PATH_MAX];
	struct stat st;

	if (!stat(port, &st) && S_ISSOCK(st.st_mode) && realpath(port, path))
		port = path;
	json_set_string(request, "port", port);
}

static int connect_to_adapter(void)
{
	struct timeval timeout = { .tv_sec = REPLY_TIMEOUT_SECONDS };
	const char *path = cli_control_path();
	int sock = socket_connect(path);

	if (sock < 0 && (errno == ENOENT || errno == ECONNREFUSED))
		cli_die("no adapter listens on %s: start \"verbena serve\", or name its control socket with --control or $VERBENA_CONTROL",
			path);
	if (sock < 0 && errno == EACCES)
		cli_die("no permission for %s: run as the adapter's user, or as root", path);
	if (sock < 0 || fcntl(sock, F_SETFL, 0) ||
	    setsockopt(sock, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)))
		cli_die("cannot connect to %s: %m", path);
	return sock;
}

static void send_request(int sock, struct json_object *request, int fd)
{
	const char *text = json_object_to_json_string_ext(request, JSON_C_TO_STRING_PLAIN);
	struct iovec parts[] = { { (void *)text, strlen(text) }, { "\n", 1 } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	union control_rights rights = {
		.header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS },
	};

	if (parts[0].iov_len >= CONTROL_MAX_REQUEST)
		cli_die("the request is over the limit of %d bytes", CONTROL_MAX_REQUEST);
	if (fd >= 0) {
		memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
		message.msg_control = &rights;
		message.msg_controllen = sizeof(rights);
	}
	/* A failure here shows as a missing reply. */
	sendmsg(sock, &message, MSG_NOSIGNAL);
}

struct json_object *cli_try_call(struct json_object *request, int fd)
{
	int sock = connect_to_adapter();
	struct json_object *reply;
	const char *refusal;

	send_request(sock, request, fd);
	json_object_put(request);
	reply = json_object_from_fd(sock);
	close(sock);

	refusal = json_get_string(reply, "error");
	if (refusal)
		cli_die("%s", refusal);
	return reply;
}

struct json_object *cli_call(struct json_object *request, int fd)
{
	struct json_object *reply = cli_try_call(request, fd);

	if (!reply)
		cli_die("no answer on %s: the adapter is stopped or restarting, or this is not its control socket",
			cli_control_path());
	return reply;
}
