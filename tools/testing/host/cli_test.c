// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The subcommands, against the real program. */
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/config.h"
#include "engine/protocol.h"
#include "keeper/sockets.h"
#include "plumbing.h"

static char output[1 << 17];

#define expect_run(server, status, text, ...) do { \
	int actual = server_ctl(server, output, __VA_ARGS__); \
	\
	assert_contains(output, text); \
	assert_int_equal(actual, status); \
} while (0)

/* It lasts for the next three calls. */
static const char *in_dir(const struct server *server, const char *name)
{
	static char paths[4][160];
	static unsigned int next;
	char *path = paths[next++ % ARRAY_SIZE(paths)];

	snprintf(path, sizeof(paths[0]), "%s/%s", server->dir, name);
	return path;
}

static mode_t mode_of(const char *path)
{
	struct stat st;

	return lstat(path, &st) ? 0 : st.st_mode & ALLPERMS;
}

static void every_command_has_help(void **state)
{
	static const char *const names[] = {
		"serve", "attach-args", "status", "port", "fault", "capture", "restart", "explain",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		expect_run(*state, 0, names[i], "--help");
		expect_run(*state, 0, "Usage: verbena ", names[i], "--help");
		expect_run(*state, 2, "unknown option \"--nonsense\"", names[i], "--nonsense");
	}
	expect_run(*state, 2, "unknown command \"serf\"", "serf");
	expect_run(*state, 2, "needs a value", "status", "--control");
	expect_run(*state, 1, "no adapter listens", "status", "--control", in_dir(*state, "none"));
}

static void serve_names_what_is_wrong_and_leaves_nothing(void **state)
{
	struct server *server = *state;
	const char *file = in_dir(server, "file");

	write_file(file, "port a\nprot b\n", 0600);
	expect_run(server, 1, "file:2: unknown setting \"prot\"", "serve", "--config", file);
	expect_run(server, 1, "is not a socket", "serve", "--port", file);
	expect_run(server, 1, "p0.sock is in use", "serve", "--port", in_dir(server, "p0.sock"));
	expect_run(server, 1, "control.sock is in use", "serve", "--port", in_dir(server, "new"));
	expect_run(server, 1, "already a port \"n\"", "serve", "--port",
		   in_dir(server, "new,name=n"), "--port", in_dir(server, "other,name=n"));
	expect_run(server, 1, "no group \"no such\"", "serve", "--port",
		   in_dir(server, "new,group=no such"));
	assert_int_equal(mode_of(in_dir(server, "new")), 0);
	assert_int_equal(mode_of(in_dir(server, "other")), 0);
	expect_guests_talk(server_boot(server, 0), server_boot(server, 1));
}

static void sockets_are_private_and_go_at_exit(void **state)
{
	struct server *server = *state;
	char spec[64];

	snprintf(spec, sizeof(spec), "shared.sock,group=%u", getegid());
	expect_run(server, 0, "shared\n", "port", "add", in_dir(server, spec));
	assert_int_equal(mode_of(server->control), 0600);
	assert_int_equal(mode_of(in_dir(server, "p0.sock")), 0600);
	assert_int_equal(mode_of(in_dir(server, "shared.sock")), 0660);

	kill(server->pid, SIGINT);
	waitpid(server->pid, NULL, 0);
	server->pid = 0;
	assert_int_equal(rmdir(server->dir), 0);
}

static void ports_come_and_go(void **state)
{
	struct server *server = *state;
	struct guest *a = server_boot(server, 0);
	char mac[MAC_TEXT_SIZE];
	struct error err;

	close(socket_listen(in_dir(server, "p2.sock"), SOCKET_NO_GROUP, &err));
	expect_run(server, 0, "p2\n", "port", "add", in_dir(server, "p2.sock"));
	snprintf(mac, sizeof(mac), "%.17s", status_text(server, "/ports/2/mac"));
	assert_string_not_equal(status_text(server, "/ports/0/mac"), mac);
	expect_guests_talk(a, server_boot(server, 2));

	expect_run(server, 1, "already a port \"p0\"", "port", "add", in_dir(server, "x,name=p0"));
	assert_int_equal(mode_of(in_dir(server, "x")), 0);
	expect_run(server, 1, "is attached", "port", "del", "p2");
	expect_run(server, 0, "", "port", "del", in_dir(server, "p2.sock"), "--force");
	assert_int_equal(mode_of(in_dir(server, "p2.sock")), 0);
	expect_run(server, 1, "no port \"p2\"", "port", "up", "p2");

	expect_run(server, 0, mac, "port", "add", "--json", in_dir(server, "p2.sock"));
	server_kill_guest(server, 2);
	expect_guests_talk(a, server_boot(server, 2));
	expect_run(server, 0, "\"link\": \"down\"", "port", "down", "p0", "--json");
	expect_run(server, 0, "\"link\": \"active\"", "port", "up", "p0", "--json");
}

static void any_path_to_its_socket_names_a_port(void **state)
{
	struct server *server = *state;
	const char *path = in_dir(server, "./p1.sock");

	expect_run(server, 0, "port p1", "status", path);
	expect_run(server, 0, "1\n", "fault", "add", path, "drop");
	expect_run(server, 0, " p1 ", "fault", "list", path);
	expect_run(server, 1, "cannot write", "capture", path, "-w", in_dir(server, "no/file"));
}

static void another_host_gives_another_address(void **state)
{
	struct port_config here, there;
	struct error err;
	int status;

	must(!port_config_parse(&here, in_dir(*state, "same.sock"), &err));
	there = here;
	close(port_config_listen(&here, &err));
	if (!fork())
		_exit(unshare(geteuid() ? CLONE_NEWUSER | CLONE_NEWUTS : CLONE_NEWUTS) ||
		      sethostname("elsewhere", 9) || port_config_listen(&there, &err) < 0 ||
		      !memcmp(here.mac, there.mac, ETH_ALEN));
	wait(&status);
	assert_int_equal(status, 0);
	assert_int_equal(here.mac[0] & 3, 2);
}

static void status_shows_peers_counters_and_failures(void **state)
{
	struct server *server = *state;
	struct end a = end_create(server_boot(server, 0), VERBENA_QP_RC);
	struct end b = end_create(server_boot(server, 1), VERBENA_QP_RC);
	struct guest_mr *foreign = guest_create_mr(b.guest, &(struct mr_spec){
		.region.length = PAGE, .pd = GUEST_PD + 1 });

	qp_connect(a.qp, b.qp);
	expect_traffic(&a, &b, 1234);
	expect_run(server, 0, " at 10.0.0.2\n", "status", "p0");
	assert_null(strstr(output, "port p1"));
	assert_int_equal(status_number(server, "/ports/0/qps/0/peer_qpn"), b.qp->qpn);
	expect_run(server, 0, "\nverbena_rx_bytes_total{port=\"p1\"} 1234\n", "status",
		   "--prometheus");
	assert_contains(output, "# TYPE verbena_attached gauge\nverbena_attached{port=\"p0\"} 1\n");
	expect_run(server, 0, "TX MB/s", "status", "--watch", "--count", "1");

	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 8),
	     .remote = mr_at(foreign, 0));
	expect_wc(a.cq, 1, REM_ACCESS_ERR);
	expect_run(server, 0, "WRITE refused: rkey belongs to another PD", "status");
}

static void status_lists_more_qps_than_one_reply_holds(void **state)
{
	struct server *server = *state;
	struct guest *guest = server_boot(server, 0);
	struct qp_spec spec = { .send_cq = guest_create_cq(guest, NULL), .depth = 1 };

	for (int i = 0; i < 600; i++)
		guest_create_qp(guest, VERBENA_QP_UD, &spec);
	expect_run(server, 0, "and 584 more", "status");
	assert_string_equal(status_text(server, "/ports/0/qps/599/type"), "UD");
	assert_string_equal(status_text(server, "/ports/0/qps/600"), "");
}

static void attach_args_keep_an_odd_path_intact(void **state)
{
	struct server *server = *state;

	expect_run(server, 0, "", "port", "add", in_dir(server, "a 'b'\"<&,,$x,name=odd"));
	expect_run(server, 0, "/a '\\''b'\\''\\\"<&,$x\"}}' ", "attach-args", "odd", "-m", "3G");
	assert_contains(output, "size=3G,share=on -machine memory-backend=");
	expect_run(server, 0, "/a &#39;b&#39;\\\"&#60;&#38;,$x\"}", "attach-args", "odd",
		   "--libvirt", "--hotplug");
	assert_contains(output, "<access mode='shared'/>");
	assert_contains(output, "pcie-root-port");
	expect_run(server, 2, "such as 512M", "attach-args", "odd", "--memory", "1G,share=off");
}

static void attach_args_name_an_old_qemu(void **state)
{
	struct server *server = *state;
	const char *qemu = in_dir(server, "qemu");

	write_file(qemu, "#!/bin/sh\necho 'QEMU emulator version 10.0.3 (Debian)'\n", 0700);
	expect_run(server, 1, "is QEMU 10.0, which is too old", "attach-args", "p0", "--qemu",
		   qemu);
	write_file(qemu, "#!/bin/sh\necho 'QEMU emulator version 10.1.0'\n", 0700);
	expect_run(server, 0, "vfio-user-pci", "attach-args", "p0", "--qemu", qemu);
}

static void raw_request(struct server *server, const char *bytes, size_t size)
{
	struct pollfd sock = { .fd = socket_connect(server->control), .events = POLLIN };
	ssize_t len;

	must(send(sock.fd, bytes, size, 0) == (ssize_t)size);
	eventually(poll(&sock, 1, 0) == 1);
	len = read(sock.fd, output, sizeof(output) - 1);
	must(len > 0);
	output[len] = '\0';
	close(sock.fd);
}

static void control_socket_survives_bad_and_idle_clients(void **state)
{
	static const char *const cases[][2] = {
		{ "[1]\n", "must be a JSON object" },
		{ "{\"request\":\n", "must be a JSON object" },
		{ "{\"request\":\"fly\"}\n", "does not know" },
		{ "{\"request\":\"qps\",\"port\":7}\n", "no port" },
		{ "{\"request\":\"port-add\",\"spec\":\"a\",\"socket\":\"a\"}\n", "listening socket" },
	};
	static char endless[CONTROL_MAX_REQUEST];
	struct server *server = *state;
	int idle[100];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		raw_request(server, cases[i][0], strlen(cases[i][0]));
		assert_contains(output, cases[i][1]);
	}
	memset(endless, '[', sizeof(endless));
	raw_request(server, endless, sizeof(endless));
	assert_contains(output, "too long");

	for (size_t i = 0; i < ARRAY_SIZE(idle); i++)
		eventually((idle[i] = socket_connect(server->control)) >= 0);
	assert_int_equal(status_number(server, "/restarts"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(idle); i++)
		close(idle[i]);
}

RUN_TESTS(SERVER_TEST(every_command_has_help),
	  SERVER_TEST(serve_names_what_is_wrong_and_leaves_nothing),
	  SERVER_TEST(sockets_are_private_and_go_at_exit),
	  SERVER_TEST(ports_come_and_go),
	  SERVER_TEST(any_path_to_its_socket_names_a_port),
	  SERVER_TEST(another_host_gives_another_address),
	  SERVER_TEST(status_shows_peers_counters_and_failures),
	  SERVER_TEST(status_lists_more_qps_than_one_reply_holds),
	  SERVER_TEST(attach_args_keep_an_odd_path_intact),
	  SERVER_TEST(attach_args_name_an_old_qemu),
	  SERVER_TEST(control_socket_survives_bad_and_idle_clients))
