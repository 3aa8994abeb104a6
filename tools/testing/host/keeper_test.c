// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The real program's two processes: crashes, stalls, upgrades and the sandbox. */
#include <errno.h>
#include <fcntl.h>
#include <linux/securebits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper/sandbox.h"
#include "plumbing.h"

static char output[4096];

static pid_t engine_of(struct server *server)
{
	return (pid_t)status_number(server, "/engine_pid");
}

static const char *process_status(pid_t pid)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	fd = open(path, O_RDONLY);
	memset(output, 0, sizeof(output));
	must(read(fd, output, sizeof(output) - 1) > 0);
	close(fd);
	return output;
}

/* kill() returns before the signal has taken effect. */
static void stop_engine(struct server *server)
{
	pid_t engine = engine_of(server);

	kill(engine, SIGSTOP);
	eventually(strstr(process_status(engine), "State:\tT"));
}

static void expect_reset_needed(struct guest *guest)
{
	eventually(guest_read(guest, VERBENA_REG_STATE) == VERBENA_HW_FATAL);
	assert_int_not_equal(guest_interrupts(guest, 0), 0);
}

static void guests_outlive_crashes_and_nothing_leaks(void **state)
{
	struct server *server = *state;
	struct guest *a = server_boot(server, 0), *b = server_boot(server, 1);
	unsigned int fds = count_fds(server->pid);
	char guid[32];

	snprintf(guid, sizeof(guid), "%.31s", status_text(server, "/ports/0/guid"));
	for (int round = 0; round < 3; round++) {
		guest_interrupts(a, 0);
		kill(engine_of(server), SIGKILL);
		expect_reset_needed(a);
		expect_guests_talk(a, b);
	}
	assert_int_equal(status_number(server, "/restarts"), 3);
	assert_contains(status_text(server, "/last_restart"), "SIGKILL");
	assert_string_equal(status_text(server, "/ports/0/guid"), guid);
	eventually(count_fds(server->pid) <= fds);

	assert_int_equal(server_ctl(server, output, "restart"), 0);
	assert_int_equal(status_number(server, "/crashes"), 3);
	assert_contains(status_text(server, "/last_crash"), "SIGKILL");
}

static void request_to_a_stalled_engine_is_answered_by_the_next(void **state)
{
	struct server *server = *state;
	struct guest *a = server_boot(server, 0), *b = server_boot(server, 1);

	stop_engine(server);
	expect_reset_needed(a);
	assert_contains(status_text(server, "/last_restart"), "stalled");
	expect_guests_talk(a, b);
}

/* As when the host sleeps. */
static void time_for_which_both_are_stopped_does_not_count(void **state)
{
	struct server *server = *state;
	struct guest *guest = server_boot(server, 0);
	pid_t engine = engine_of(server);

	kill(server->pid, SIGSTOP);
	kill(engine, SIGSTOP);
	usleep(3500000);
	kill(engine, SIGCONT);
	kill(server->pid, SIGCONT);
	assert_int_equal(guest_read(guest, VERBENA_REG_STATE), VERBENA_HW_READY);
	assert_int_equal(engine_of(server), engine);
}

/*
 * QEMU aborts on the ECONNRESET that closing a socket with an unread request gives,
 * and stands still for seconds over a request that is read and not answered.
 */
static void expect_clean_hang_up(struct server *server, int signo)
{
	struct guest *guest = server_boot(server, 0);
	struct pollfd socket = { .fd = guest->client.fd, .events = POLLIN };
	struct error err;
	int result;

	stop_engine(server);
	for (int i = 0; i < 50; i++)
		guest_doorbell(guest, 0, 0);
	must(!client_send(&guest->client, VFU_RESET, 0, NULL, 0, NULL, 0));
	kill(server->pid, signo);
	waitpid(server->pid, NULL, 0);
	server->pid = 0;
	eventually(socket_remove_stale(server->control, &err) == 0);
	/* SIGTERM wakes the engine, which may still serve the request. */
	result = client_receive(&guest->client);
	assert_true(result == -ENODEV || (signo == SIGTERM && !result));
	eventually(poll(&socket, 1, 0) == 1);
	assert_int_equal(recv(socket.fd, output, 1, 0), 0);
}

static void killed_keeper_takes_the_engine_and_hangs_up_cleanly(void **state)
{
	expect_clean_hang_up(*state, SIGKILL);
}

static void stopped_adapter_hangs_up_cleanly(void **state)
{
	expect_clean_hang_up(*state, SIGTERM);
}

static void ports_and_their_states_survive_a_restart(void **state)
{
	struct server *server = *state;
	struct guest *a = server_boot(server, 0), *b = server_boot(server, 1);
	char spec[128];

	snprintf(spec, sizeof(spec), "%s/p2.sock,network=other,irq=msix", server->dir);
	assert_int_equal(server_ctl(server, output, "port", "add", spec), 0);
	assert_int_equal(server_ctl(server, output, "port", "down", "p2"), 0);
	assert_int_equal(server_ctl(server, output, "restart"), 0);
	expect_reset_needed(a);
	expect_guests_talk(a, b);
	assert_int_equal(status_number(server, "/keeper_pid"), server->pid);
	assert_string_equal(status_text(server, "/ports/2/network"), "other");
	assert_string_equal(status_text(server, "/ports/2/up"), "false");
	assert_string_equal(status_text(server, "/seccomp"), "true");
	server_boot(server, 2);
}

static void copy_program(const char *from, const char *to)
{
	int in = open(from, O_RDONLY), out;
	char block[65536];
	ssize_t len;

	unlink(to);
	out = open(to, O_WRONLY | O_CREAT, 0700);
	while ((len = read(in, block, sizeof(block))) > 0)
		must(write(out, block, len) == len);
	close(in);
	close(out);
}

static ino_t inode_of(const char *path)
{
	struct stat st;

	must(!stat(path, &st));
	return st.st_ino;
}

static void upgrade_runs_the_new_file_or_is_refused(void **state)
{
	char program[PATH_MAX], installed[PATH_MAX + 16], running[32];
	struct server *server;
	struct guest *a, *b;

	snprintf(program, sizeof(program), "%.4000s", server_program());
	snprintf(installed, sizeof(installed), "%s.%d", program, getpid());
	copy_program(program, installed);
	setenv("VERBENA_PROGRAM", installed, 1);
	server_setup((void **)&server);
	setenv("VERBENA_PROGRAM", program, 1);
	a = server_boot(server, 0);
	b = server_boot(server, 1);

	unlink(installed);
	assert_int_equal(server_ctl(server, output, "restart"), 1);
	assert_contains(output, "cannot run");
	write_file(installed, "#!/bin/sh\n", 0700);
	assert_int_equal(server_ctl(server, output, "restart"), 1);
	assert_contains(output, "cannot take over");
	assert_int_equal(guest_read(a, VERBENA_REG_STATE), VERBENA_HW_READY);

	copy_program(program, installed);
	assert_int_equal(server_ctl(server, output, "restart"), 0);
	snprintf(running, sizeof(running), "/proc/%d/exe", engine_of(server));
	assert_int_equal(inode_of(running), inode_of(installed));
	unlink(installed);
	expect_guests_talk(a, b);
	assert_int_equal(server_stop(server), 0);
}

static void shrunk_memory_fails_only_its_port(void **state)
{
	struct server *server = *state;
	struct guest *a = server_boot(server, 0), *b = server_boot(server, 1);

	must(!ftruncate(a->ram_fd, 0));
	guest_write(a, VERBENA_REG_CMD_DOORBELL, 0);
	eventually(guest_read(a, VERBENA_REG_STATE) == VERBENA_HW_FATAL);
	eventually(strstr(status_text(server, "/ports/0/problem"), "shrunk"));
	assert_int_equal(guest_read(b, VERBENA_REG_STATE), VERBENA_HW_READY);

	must(!ftruncate(a->ram_fd, GUEST_RAM_SIZE));
	server_kill_guest(server, 0);
	expect_guests_talk(server_boot(server, 0), b);
	assert_int_equal(status_number(server, "/restarts"), 0);
}

static void eventfd_made_to_block_fails_only_its_port(void **state)
{
	struct server *server = *state;
	struct guest *a = server_boot(server, 0), *b = server_boot(server, 1);
	struct vfu_set_irqs trigger = {
		.flags = VFIO_IRQ_SET_DATA_NONE | VFIO_IRQ_SET_ACTION_TRIGGER,
		.index = VFIO_PCI_MSI_IRQ_INDEX,
		.count = 1,
	};

	guest_interrupts(a, 0);
	must(!eventfd_write(a->irq_fds[0], UINT64_MAX - 1) && !fcntl(a->irq_fds[0], F_SETFL, 0));
	assert_int_equal(client_call(&a->client, VFU_SET_IRQS, &trigger, sizeof(trigger), NULL, 0),
			 0);
	eventually(strstr(status_text(server, "/ports/0/problem"), "eventfd"));
	assert_int_equal(guest_read(b, VERBENA_REG_STATE), VERBENA_HW_READY);
	assert_int_equal(status_number(server, "/restarts"), 0);
}

static void second_client_is_turned_away(void **state)
{
	struct server *server = *state;
	struct guest *guest = server_boot(server, 0);
	struct pollfd second = { .fd = server_connect(server, 0) };

	eventually(poll(&second, 1, 0) == 1);
	close(second.fd);
	assert_int_equal(guest_read(guest, VERBENA_REG_STATE), VERBENA_HW_READY);
}

static void service_manager_hears_of_readiness(void **state)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	char dir[] = "/tmp/verbena-XXXXXX", message[32] = "";
	struct server *server;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/notify", mkdtemp(dir));
	must(!bind(sock, (struct sockaddr *)&address, sizeof(address)));
	setenv("NOTIFY_SOCKET", address.sun_path, 1);
	server_setup((void **)&server);
	unsetenv("NOTIFY_SOCKET");
	eventually(recv(sock, message, sizeof(message) - 1, 0) > 0);
	assert_string_equal(message, "READY=1");
	assert_int_equal(server_stop(server), 0);
	close(sock);
	unlink(address.sun_path);
	rmdir(dir);
}

static void verbose_log_follows_the_qps(void **state)
{
	int log = memory_file(0), usual = dup(STDERR_FILENO);
	struct server *server;

	dup2(log, STDERR_FILENO);
	server = server_start(2, NULL, (const char *const []){ "--verbose", NULL });
	dup2(usual, STDERR_FILENO);
	expect_guests_talk(server_boot(server, 0), server_boot(server, 1));
	assert_int_equal(server_stop(server), 0);

	memset(output, 0, sizeof(output));
	must(pread(log, output, sizeof(output) - 1, 0) > 0);
	assert_contains(output, "went from RTR to RTS");
	close(log);
	close(usual);
}

static void engine_is_in_the_sandbox(void **state)
{
	assert_contains(process_status(engine_of(*state)), "Seccomp:\t2");
	assert_contains(output, "NoNewPrivs:\t1");
}

static void adapter_needs_no_privilege(void **state)
{
	char program[PATH_MAX], by_descriptor[32];
	int fd = open(server_program(), O_PATH);
	struct server *server;

	/* Without root's capabilities, the way to the program may be closed. */
	snprintf(program, sizeof(program), "%.4000s", server_program());
	snprintf(by_descriptor, sizeof(by_descriptor), "/proc/self/fd/%d", fd);
	setenv("VERBENA_PROGRAM", by_descriptor, 1);
	must(geteuid() || !prctl(PR_SET_SECUREBITS, SECBIT_NOROOT));
	server_setup((void **)&server);
	must(geteuid() || !prctl(PR_SET_SECUREBITS, 0));
	setenv("VERBENA_PROGRAM", program, 1);
	close(fd);

	assert_contains(process_status(server->pid), "CapPrm:\t0000000000000000");
	expect_guests_talk(server_boot(server, 0), server_boot(server, 1));
	assert_string_equal(status_text(server, "/seccomp"), "true");
	assert_int_equal(server_stop(server), 0);
}

static bool refused(long result)
{
	return result == -1 && errno == EPERM;
}

static void sandbox_refuses_files_sockets_signals_and_code(void **state)
{
	struct server *server = *state;
	static struct settings settings;
	struct error err;
	int status;

	if (!fork())
		_exit(!(!sandbox_enter(&settings, &err) &&
			refused(open(server->dir, O_RDONLY)) && refused(unlink(server->control)) &&
			refused(socket(AF_UNIX, SOCK_STREAM, 0)) && refused(kill(server->pid, 0)) &&
			refused(execl(server_program(), "verbena", NULL)) &&
			refused((long)mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
					   0))));
	wait(&status);
	assert_int_equal(status, 0);
}

/* Outside the sandbox, the engine's exit runs the leak checker. */
static void engine_frees_everything(void **state)
{
	struct server *server = server_start(2, NULL,
					     (const char *const []){ "--quiet", "--no-seccomp",
					     NULL });

	expect_guests_talk(server_boot(server, 0), server_boot(server, 1));
	assert_string_equal(status_text(server, "/seccomp"), "false");
	assert_int_equal(server_ctl(server, output, "port", "del", "--force", "p0"), 0);
	assert_int_equal(server_stop(server), 0);
}

RUN_TESTS(SERVER_TEST(guests_outlive_crashes_and_nothing_leaks),
	  SERVER_TEST(request_to_a_stalled_engine_is_answered_by_the_next),
	  SERVER_TEST(time_for_which_both_are_stopped_does_not_count),
	  SERVER_TEST(killed_keeper_takes_the_engine_and_hangs_up_cleanly),
	  SERVER_TEST(stopped_adapter_hangs_up_cleanly),
	  SERVER_TEST(ports_and_their_states_survive_a_restart),
	  cmocka_unit_test(upgrade_runs_the_new_file_or_is_refused),
	  SERVER_TEST(shrunk_memory_fails_only_its_port),
	  SERVER_TEST(eventfd_made_to_block_fails_only_its_port),
	  SERVER_TEST(second_client_is_turned_away),
	  cmocka_unit_test(service_manager_hears_of_readiness),
	  cmocka_unit_test(verbose_log_follows_the_qps),
	  SERVER_TEST(engine_is_in_the_sandbox),
	  cmocka_unit_test(adapter_needs_no_privilege),
	  SERVER_TEST(sandbox_refuses_files_sockets_signals_and_code),
	  cmocka_unit_test(engine_frees_everything))
