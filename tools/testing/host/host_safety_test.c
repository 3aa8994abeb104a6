// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the adapter does on a host that lacks something, and with an engine that lies. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/kept.h"
#include "plumbing.h"

static char output[4096];

static void missing_system_call_is_named_at_the_start(void **state)
{
	static const char *const calls[] = {
		"epoll_pwait2", "close_range", "pidfd_open", "recvmmsg", "sendmmsg", "accept4",
	};
	static const int errors[] = { ENOSYS, EPERM };
	struct server *server = *state;
	char control[64];

	snprintf(control, sizeof(control), "%s/second.sock", server->dir);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		int log = memory_file(0), status;
		pid_t pid = fork();

		if (!pid) {
			scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

			seccomp_rule_add(filter, SCMP_ACT_ERRNO(errors[i % 2]),
					 seccomp_syscall_resolve_name(calls[i]), 0);
			dup2(log, STDERR_FILENO);
			/* One that starts all the same must not run for ever. */
			if (!seccomp_load(filter))
				execlp("timeout", "timeout", "20", server_program(), "serve",
				       "--control", control, NULL);
			_exit(127);
		}
		must(waitpid(pid, &status, 0) == pid);
		memset(output, 0, sizeof(output));
		must(pread(log, output, sizeof(output) - 1, 0) > 0);
		close(log);
		assert_contains(output, calls[i]);
		assert_null(strstr(output, "ready"));
		assert_int_equal(WEXITSTATUS(status), 1);
	}
}

/* The memory that an engine can write. */
static struct kept *map_kept_state(struct server *server)
{
	for (int fd = 0; fd < 64; fd++) {
		char path[64], target[64] = "";
		struct kept *kept;
		int file;

		snprintf(path, sizeof(path), "/proc/%d/fd/%d", server->pid, fd);
		if (readlink(path, target, sizeof(target) - 1) < 0 ||
		    !strstr(target, "verbena-kept"))
			continue;
		file = open(path, O_RDWR);
		kept = mmap(NULL, sizeof(*kept), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
			    file, 0);
		close(file);
		must(kept != MAP_FAILED);
		return kept;
	}
	harness_fail("the keeper has no kept state");
}

/* p0 claims a socket on which this test listens, and p1 one on which nothing does. */
static void only_the_adapters_own_sockets_are_removed(struct server *server, bool by_command)
{
	static struct socket_file others[2];
	struct kept *kept = map_kept_state(server);
	char own[64];
	struct error err;
	int fds[2];

	snprintf(own, sizeof(own), "%s/own.sock", server->dir);
	assert_int_equal(server_ctl(server, output, "port", "add", own), 0);
	for (int i = 0; i < 2; i++) {
		snprintf(others[i].path, sizeof(others[i].path), "%s/other%d", server->dir, i);
		fds[i] = socket_file_create(&others[i], SOCKET_NO_GROUP, &err);
		must(fds[i] >= 0);
		kept->ports[i].config.socket = others[i];
	}
	close(fds[1]);
	munmap(kept, sizeof(*kept));

	if (by_command) {
		assert_int_equal(server_ctl(server, output, "port", "del", "p0"), 0);
		assert_int_equal(server_ctl(server, output, "port", "del", "p1"), 0);
		assert_int_equal(server_ctl(server, output, "port", "del", "own"), 0);
	} else {
		kill(server->pid, SIGTERM);
		must(waitpid(server->pid, NULL, 0) == server->pid);
		server->pid = 0;
	}
	assert_int_equal(access(others[0].path, F_OK), 0);
	assert_int_equal(access(others[1].path, F_OK), 0);
	assert_int_equal(access(own, F_OK), -1);
	close(fds[0]);
}

static void keeper_removes_no_path_that_the_engine_made_up(void **state)
{
	only_the_adapters_own_sockets_are_removed(*state, false);
}

static void port_del_removes_no_path_that_the_engine_made_up(void **state)
{
	only_the_adapters_own_sockets_are_removed(*state, true);
}

static void every_thread_of_the_engine_is_in_the_sandbox(void **state)
{
	unsigned int threads = 0;
	struct dirent *entry;
	char path[320];
	DIR *tasks;

	snprintf(path, sizeof(path), "/proc/%s/task", status_text(*state, "/engine_pid"));
	tasks = opendir(path);
	must(tasks);
	while ((entry = readdir(tasks))) {
		int fd;

		if (entry->d_name[0] == '.')
			continue;
		snprintf(path, sizeof(path), "%s/status", entry->d_name);
		fd = openat(dirfd(tasks), path, O_RDONLY);
		memset(output, 0, sizeof(output));
		must(read(fd, output, sizeof(output) - 1) > 0);
		close(fd);
		assert_contains(output, "Seccomp:\t2");
		threads++;
	}
	closedir(tasks);
	assert_true(threads >= 2);
}

RUN_TESTS(SERVER_TEST(missing_system_call_is_named_at_the_start),
	  SERVER_TEST(keeper_removes_no_path_that_the_engine_made_up),
	  SERVER_TEST(port_del_removes_no_path_that_the_engine_made_up),
	  SERVER_TEST(every_thread_of_the_engine_is_in_the_sandbox))
