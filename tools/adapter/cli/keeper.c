// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The keeper: the process that outlives engines.
 *
 * Each engine is a child that shares the keeper's descriptor table and the kept
 * state. So a descriptor is safe from the moment the engine receives it, nothing
 * is ever sent to the keeper, and the keeper reads no input. When an engine has
 * gone, the keeper closes every descriptor that the state does not name. For an
 * upgrade it executes the new program in its own process, and goes on from there.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/closer.h"
#include "cli/engine.h"
#include "cli/keeper.h"

#define HANDOVER_VARIABLE	"VERBENA_HANDOVER"
#define PROBE_VARIABLE		"VERBENA_HANDOVER_PROBE"
/* Not 0, which any program might return. */
#define PROBE_ACCEPTED		42

/*
 * Lateness is counted in the keeper's own ticks, so a host that was suspended,
 * or too busy to run either process, costs no engine its life.
 */
#define TICK			HEARTBEAT_PERIOD
#define TICKS_PER_SECOND	(NSEC_PER_SEC / TICK)
#define NUDGE_TICKS		2
#define STOP_TIMEOUT		NSEC_PER_SEC
#define PROBE_TIMEOUT		(5 * NSEC_PER_SEC)
/* After this many engines in a row have lived under a second, one is started each second. */
#define QUICK_DEATHS		5

struct keeper {
	const struct settings *settings;
	struct kept *kept;
	sigset_t signals;
	pid_t engine;		/* 0 between engines */
	pid_t closer;
	u64 started;
	u64 heartbeat;
	unsigned int late_ticks;
	unsigned int quick_deaths;
	bool announced;
};

struct fd_set_builder {
	int fds[MAX_PORTS * (DMA_MAX_FILES + VFIO_MAX_VECTORS + VFU_MAX_FDS + 2) + 2];
	size_t count;
};

static void for_each_kept_fd(const struct keeper *keeper, void (*visit)(int fd, void *data),
			     void *data)
{
	visit(keeper->settings->control_fd, data);
	visit(keeper->settings->kept_fd, data);
	for (unsigned int i = 0; i < MAX_PORTS; i++)
		if (keeper->kept->ports[i].used)
			vfio_state_for_each_fd(&keeper->kept->vfio[i], visit, data);
}

static void collect_fd(int fd, void *data)
{
	struct fd_set_builder *set = data;

	if (fd > STDERR_FILENO)
		set->fds[set->count++] = fd;
}

static int compare_fds(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void close_other_fds(const struct keeper *keeper)
{
	static struct fd_set_builder set;
	unsigned int next = STDERR_FILENO + 1;

	set.count = 0;
	for_each_kept_fd(keeper, collect_fd, &set);
	qsort(set.fds, set.count, sizeof(*set.fds), compare_fds);
	for (size_t i = 0; i < set.count; i++) {
		unsigned int fd = set.fds[i];

		if (fd > next)
			close_range(next, fd - 1, 0);
		next = fd + 1;
	}
	close_range(next, UINT_MAX, 0);
}

static void set_fd_flags(int fd, void *flags)
{
	fcntl(fd, F_SETFD, *(int *)flags);
}

static void set_close_on_exec(const struct keeper *keeper, bool enable)
{
	int flags = enable ? FD_CLOEXEC : 0;

	for_each_kept_fd(keeper, set_fd_flags, &flags);
}

static void notify_service_manager(const char *state)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET") ?: "";
	size_t len = strlen(path);
	int sock;

	if (!len || len >= sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, len + 1);
	if (path[0] == '@')
		address.sun_path[0] = '\0';
	sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (sock < 0)
		return;
	sendto(sock, state, strlen(state), MSG_DONTWAIT, (struct sockaddr *)&address,
	       offsetof(struct sockaddr_un, sun_path) + len);
	close(sock);
}

/* fork(), but the child shares the descriptor table, and gets @signo when the keeper dies. */
static pid_t start_child(int signo)
{
	pid_t self = getpid();
	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);

	if (pid < 0)
		log_error("cannot start a process: %m");
	if (!pid && (prctl(PR_SET_PDEATHSIG, signo) || getppid() != self))
		kill(getpid(), signo);
	return pid;
}

static void start_engine(struct keeper *keeper)
{
	pid_t pid;

	close_other_fds(keeper);
	keeper->started = clock_now();
	keeper->heartbeat = READ_ONCE(keeper->kept->heartbeat);
	keeper->late_ticks = 0;

	pid = start_child(SIGKILL);
	if (!pid)
		engine_main(keeper->settings, keeper->kept);
	keeper->engine = max(pid, 0);
}

static void tend_closer(struct keeper *keeper)
{
	pid_t self = getpid();

	if (keeper->closer > 0 && !waitpid(keeper->closer, NULL, WNOHANG))
		return;
	keeper->closer = start_child(CLOSER_SIGNAL);
	if (!keeper->closer)
		closer_main(keeper->kept, self);
}

static void stop_closer(struct keeper *keeper)
{
	if (keeper->closer <= 0)
		return;
	kill(keeper->closer, SIGKILL);
	waitpid(keeper->closer, NULL, 0);
	keeper->closer = 0;
}

/* Returns the child's wait status. It is killed if it outlasts @timeout. */
static int wait_for_child(pid_t pid, u64 timeout)
{
	u64 deadline = clock_now() + timeout;
	int status = 0;

	while (!waitpid(pid, &status, WNOHANG)) {
		if (clock_now() > deadline)
			kill(pid, SIGKILL);
		usleep(1000);
	}
	return status;
}

/* Returns whether it stopped in good order. */
static bool stop_engine(struct keeper *keeper)
{
	pid_t pid = keeper->engine;

	if (!pid)
		return true;
	keeper->engine = 0;
	kill(pid, SIGTERM);
	kill(pid, SIGCONT);
	return !wait_for_child(pid, STOP_TIMEOUT);
}

static void record_restart(struct keeper *keeper, const char *cause)
{
	snprintf(keeper->kept->last_restart, sizeof(keeper->kept->last_restart), "%s", cause);
	keeper->kept->restarts++;
}

static bool stalled(const struct keeper *keeper)
{
	unsigned int limit = keeper->settings->stall_seconds;

	return limit && keeper->late_ticks >= limit * TICKS_PER_SECOND;
}

static void engine_died(struct keeper *keeper, int status)
{
	char cause[sizeof(keeper->kept->last_restart)];

	if (stalled(keeper))
		snprintf(cause, sizeof(cause), "the engine stalled for %u s",
			 keeper->settings->stall_seconds);
	else if (WIFSIGNALED(status))
		snprintf(cause, sizeof(cause), "the engine died of SIG%s",
			 sigabbrev_np(WTERMSIG(status)) ?: "RT");
	else
		snprintf(cause, sizeof(cause), "the engine exited with status %d",
			 WEXITSTATUS(status));
	log_error("%s; starting another", cause);
	record_restart(keeper, cause);
	keeper->quick_deaths = clock_now() - keeper->started < NSEC_PER_SEC ?
			       keeper->quick_deaths + 1 : 0;
}

static void check_heartbeat(struct keeper *keeper)
{
	u64 heartbeat = READ_ONCE(keeper->kept->heartbeat);

	keeper->late_ticks = heartbeat == keeper->heartbeat ? keeper->late_ticks + 1 : 0;
	keeper->heartbeat = heartbeat;
	if (stalled(keeper))
		kill(keeper->engine, SIGKILL);
	else if (keeper->late_ticks >= NUDGE_TICKS)
		kill(keeper->engine, NUDGE_SIGNAL);
}

/* The path that started us: after an upgrade it names the new file, as /proc/self/exe does not. */
static const char *program_path(void)
{
	return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
}

static const char *layout_name(void)
{
	static char name[64];

	snprintf(name, sizeof(name), "%d:%zu:%zu", KEPT_VERSION, sizeof(struct settings),
		 sizeof(struct kept));
	return name;
}

/* Once executed, a program that cannot take over would lose every connection. So ask it first. */
static int probe_program(struct error *err)
{
	char *argv[] = { "verbena", "serve", NULL };
	const char *path = program_path();
	int status;
	pid_t pid;

	setenv(PROBE_VARIABLE, layout_name(), 1);
	status = posix_spawn(&pid, path, NULL, NULL, argv, environ);
	unsetenv(PROBE_VARIABLE);
	if (status)
		return error_set(err, "cannot run %s: %s", path, strerror(status));

	status = wait_for_child(pid, PROBE_TIMEOUT);
	if (!WIFEXITED(status) || WEXITSTATUS(status) != PROBE_ACCEPTED)
		return error_set(err, "%s cannot take over this adapter's connections: shut the guests down, then stop and start the adapter",
				 path);
	return 0;
}

/* Returns only if it fails. */
static void hand_over(struct keeper *keeper, struct error *err)
{
	const struct settings *settings = keeper->settings;
	char number[16];
	int fd;

	stop_closer(keeper);
	close_other_fds(keeper);
	fd = memfd_create("verbena-handover", 0);
	if (fd >= 0 && write(fd, settings, sizeof(*settings)) == sizeof(*settings)) {
		snprintf(number, sizeof(number), "%d", fd);
		setenv(HANDOVER_VARIABLE, number, 1);
		set_close_on_exec(keeper, false);
		execv(program_path(), cli.argv);
	}
	error_set_errno(err, "cannot execute %s", program_path());
	unsetenv(HANDOVER_VARIABLE);
	set_close_on_exec(keeper, true);
}

static void upgrade(struct keeper *keeper)
{
	struct upgrade *upgrade = &keeper->kept->upgrade;
	u64 ticket = READ_ONCE(upgrade->requested);

	if (!probe_program(&upgrade->error)) {
		log_info("restarting as %s", program_path());
		stop_engine(keeper);
		record_restart(keeper, "it was asked for");
		upgrade->error.text[0] = '\0';
		upgrade->answered = ticket;
		hand_over(keeper, &upgrade->error);
	}
	log_error("%.*s", (int)sizeof(upgrade->error.text), upgrade->error.text);
	barrier();
	upgrade->answered = ticket;
}

/* Returns false if the very first engine could not start. */
static bool tend_engine(struct keeper *keeper)
{
	int status;

	if (keeper->engine && waitpid(keeper->engine, &status, WNOHANG) > 0) {
		keeper->engine = 0;
		if (!keeper->kept->heartbeat && WIFSIGNALED(status))
			log_error("the engine died as it started: %s", strsignal(WTERMSIG(status)));
		if (!keeper->kept->heartbeat)
			return false;
		engine_died(keeper, status);
	}
	if (!keeper->engine && (keeper->quick_deaths < QUICK_DEATHS ||
				clock_now() - keeper->started >= NSEC_PER_SEC))
		start_engine(keeper);
	return true;
}

static int supervise(struct keeper *keeper)
{
	const struct timespec tick = { .tv_nsec = TICK };
	struct kept *kept = keeper->kept;

	while (tend_engine(keeper)) {
		int signo;

		tend_closer(keeper);
		signo = sigtimedwait(&keeper->signals, NULL, &tick);
		if (signo == SIGINT || signo == SIGTERM) {
			notify_service_manager("STOPPING=1");
			return stop_engine(keeper) ? EXIT_SUCCESS : EXIT_FAILURE;
		}
		if (signo < 0 && keeper->engine)
			check_heartbeat(keeper);
		if (!keeper->announced && READ_ONCE(kept->heartbeat)) {
			notify_service_manager("READY=1");
			keeper->announced = true;
		}
		if (signo == SIGHUP || READ_ONCE(kept->upgrade.requested) != kept->upgrade.answered)
			upgrade(keeper);
	}
	return EXIT_FAILURE;
}

static void ignore_signal(int signo)
{
}

void keeper_block_signals(sigset_t *signals)
{
	/* No SA_RESTART: the nudge is there to end the engine's system call. */
	struct sigaction nudge = { .sa_handler = ignore_signal };

	sigemptyset(signals);
	sigaddset(signals, CLOSER_SIGNAL);
	sigaddset(signals, SIGCHLD);
	sigaddset(signals, SIGHUP);
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	sigprocmask(SIG_SETMASK, signals, NULL);
	sigaction(NUDGE_SIGNAL, &nudge, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

int keeper_run(const struct settings *settings, struct kept *kept)
{
	struct keeper keeper = { .settings = settings, .kept = kept };
	int status;

	keeper_block_signals(&keeper.signals);
	set_close_on_exec(&keeper, true);
	tend_closer(&keeper);
	status = supervise(&keeper);
	hang_up_on_guests(kept);
	stop_closer(&keeper);
	close_other_fds(&keeper);
	return status;
}

bool keeper_take_over(struct settings *settings)
{
	const char *probe = getenv(PROBE_VARIABLE);
	const char *handover = getenv(HANDOVER_VARIABLE);
	int fd;

	if (probe)
		exit(strcmp(probe, layout_name()) ? EXIT_FAILURE : PROBE_ACCEPTED);
	if (!handover)
		return false;

	fd = (int)cli_number(HANDOVER_VARIABLE, handover, 0, INT_MAX);
	if (pread(fd, settings, sizeof(*settings), 0) != sizeof(*settings))
		cli_die("cannot read the settings that the last program handed over");
	unsetenv(HANDOVER_VARIABLE);
	return true;
}
