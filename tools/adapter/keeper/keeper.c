// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The keeper: the process that outlives engines.
 *
 * Each engine is a child that shares the keeper's descriptor table and the kept
 * state. So a descriptor is safe from the moment the engine receives it, nothing
 * is ever sent to the keeper, and the keeper reads no input. When an engine has
 * gone, the keeper closes every descriptor that the state does not name.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "keeper/child.h"
#include "keeper/closer.h"
#include "keeper/handover.h"
#include "keeper/keeper.h"
#include "keeper/kept_memory.h"
#include "keeper/launch.h"
#include "keeper/local_node.h"
#include "keeper/maps_reader.h"
#include "keeper/requirements.h"
#include "keeper/sockets.h"

/*
 * A late heartbeat is counted in the keeper's own wake-ups, not by the clock. So no engine
 * is killed because the host was suspended, or too busy to run either process.
 */
#define TICK			HEARTBEAT_PERIOD
#define TICKS_PER_SECOND	(NSEC_PER_SEC / TICK)
/* Sent to an engine whose heartbeat is late, to get it out of a system call. */
#define INTERRUPT_SIGNAL	SIGALRM
#define INTERRUPT_TICKS		2
#define STOP_TIMEOUT		NSEC_PER_SEC
#define CHILD_TIMEOUT		(10 * NSEC_PER_SEC)
/* After this many engines in a row have lived under a second, one is started each second. */
#define MAX_QUICK_CRASHES	5

struct keeper {
	const struct settings *settings;
	struct kept *kept;
	char **argv;
	sigset_t signals;
	pid_t engine;		/* 0 between engines */
	pid_t closer;
	pid_t maps_reader;
	u64 maps_reader_started;
	u64 started;
	u64 heartbeat;
	unsigned int late_ticks;
	unsigned int quick_crashes;
	bool announced;
};

static void ensure_local_node(struct keeper *keeper)
{
	if (keeper->settings->local && READ_ONCE(keeper->kept->local_fd) < 0)
		WRITE_ONCE(keeper->kept->local_fd, local_node_open());
}

static void start_engine(struct keeper *keeper)
{
	pid_t pid;

	kept_close_other_fds(keeper->settings, keeper->kept);
	keeper->kept->local_fd = -1;
	ensure_local_node(keeper);
	keeper->started = clock_now();
	keeper->heartbeat = READ_ONCE(keeper->kept->heartbeat);
	keeper->late_ticks = 0;

	pid = child_start(SIGKILL);
	if (!pid)
		launch_engine(keeper->settings, keeper->kept);
	keeper->engine = max(pid, 0);
}

static bool has_exited(pid_t child)
{
	return child <= 0 || waitpid(child, NULL, WNOHANG);
}

static void ensure_closer(struct keeper *keeper)
{
	pid_t self = getpid();

	if (!has_exited(keeper->closer))
		return;
	keeper->closer = child_start(CLOSER_SIGNAL);
	if (!keeper->closer)
		closer_main(keeper->settings, keeper->kept, self, keeper->argv);
}

static void ensure_maps_reader(struct keeper *keeper)
{
	/* One that cannot run must not keep the keeper busy. */
	if (clock_now() - keeper->maps_reader_started < TICK || !has_exited(keeper->maps_reader))
		return;
	keeper->maps_reader_started = clock_now();
	keeper->maps_reader = child_start(SIGKILL);
	if (!keeper->maps_reader)
		maps_reader_main(keeper->settings, keeper->kept);
}

static void stop_child(pid_t *child, int signo)
{
	if (*child <= 0)
		return;
	kill(*child, signo);
	child_wait(*child, CHILD_TIMEOUT);
	*child = 0;
}

/* Returns whether it exited with status 0. */
static bool stop_engine(struct keeper *keeper)
{
	pid_t pid = keeper->engine;

	if (!pid)
		return true;
	keeper->engine = 0;
	kill(pid, SIGTERM);
	kill(pid, SIGCONT);
	return !child_wait(pid, STOP_TIMEOUT);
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
	char cause[sizeof(keeper->kept->last_crash)] = "";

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
	memcpy(keeper->kept->last_crash, cause, sizeof(cause));
	keeper->kept->crashes++;
	record_restart(keeper, cause);
	keeper->quick_crashes = clock_now() - keeper->started < NSEC_PER_SEC ?
			       keeper->quick_crashes + 1 : 0;
}

static void check_heartbeat(struct keeper *keeper)
{
	u64 heartbeat = READ_ONCE(keeper->kept->heartbeat);

	keeper->late_ticks = heartbeat == keeper->heartbeat ? keeper->late_ticks + 1 : 0;
	keeper->heartbeat = heartbeat;
	if (stalled(keeper))
		kill(keeper->engine, SIGKILL);
	else if (keeper->late_ticks >= INTERRUPT_TICKS)
		kill(keeper->engine, INTERRUPT_SIGNAL);
}

static void upgrade(struct keeper *keeper)
{
	struct upgrade *upgrade = &keeper->kept->upgrade;
	u64 ticket = READ_ONCE(upgrade->requested);
	struct error err;

	if (!handover_probe(&err)) {
		stop_engine(keeper);
		record_restart(keeper, "it was asked for");
		upgrade->error.text[0] = '\0';
		upgrade->answered = ticket;
		stop_child(&keeper->closer, SIGKILL);
		stop_child(&keeper->maps_reader, SIGKILL);
		handover_execute(keeper->settings, keeper->kept, keeper->argv, &err);
	}
	log_error("%s", err.text);
	upgrade->error = err;
	barrier();
	upgrade->answered = ticket;
}

/* Returns false if the very first engine could not start. */
static bool ensure_engine(struct keeper *keeper)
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
	if (!keeper->engine && (keeper->quick_crashes < MAX_QUICK_CRASHES ||
				clock_now() - keeper->started >= NSEC_PER_SEC))
		start_engine(keeper);
	return true;
}

static int supervise(struct keeper *keeper)
{
	const struct timespec tick = { .tv_nsec = TICK };
	struct kept *kept = keeper->kept;

	while (ensure_engine(keeper)) {
		int signo;

		ensure_closer(keeper);
		ensure_maps_reader(keeper);
		ensure_local_node(keeper);
		signo = sigtimedwait(&keeper->signals, NULL, &tick);
		if (signo == SIGINT || signo == SIGTERM) {
			sd_notify(false, "STOPPING=1");
			return stop_engine(keeper) ? EXIT_SUCCESS : EXIT_FAILURE;
		}
		if (signo < 0 && keeper->engine)
			check_heartbeat(keeper);
		if (!keeper->announced && READ_ONCE(kept->heartbeat)) {
			sd_notify(false, "READY=1");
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

/* Holds back the signals that end the program until supervise() can act on them. */
static void block_signals(sigset_t *signals)
{
	/* No SA_RESTART: the signal must make the engine's system call fail with EINTR. */
	struct sigaction interrupt = { .sa_handler = ignore_signal };

	sigemptyset(signals);
	sigaddset(signals, CLOSER_SIGNAL);
	sigaddset(signals, SIGCHLD);
	sigaddset(signals, SIGHUP);
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	sigprocmask(SIG_SETMASK, signals, NULL);
	sigaction(INTERRUPT_SIGNAL, &interrupt, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static void prepare_process(struct keeper *keeper)
{
	struct rlimit files;

	log_level = keeper->settings->log_level;
	block_signals(&keeper->signals);
	/* If standard error were closed, a guest's socket could take its number. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			exit(EXIT_FAILURE);
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
		/*
		 * Grow the descriptor table now. Once it is shared, the kernel waits for an RCU
		 * grace period to grow it, and a guest's arrival would hold up every port.
		 */
		close(fcntl(STDIN_FILENO, F_DUPFD, min_t(int, files.rlim_cur - 1, KEPT_MAX_FDS)));
	}
}

static int keep_engines(struct keeper *keeper)
{
	int status;

	kept_set_close_on_exec(keeper->settings, keeper->kept, true);
	ensure_closer(keeper);
	status = supervise(keeper);
	ensure_closer(keeper);
	stop_child(&keeper->closer, CLOSER_SIGNAL);
	stop_child(&keeper->maps_reader, SIGKILL);
	kept_close_other_fds(keeper->settings, keeper->kept);
	return status;
}

static int first_start(struct serve_config *config, struct kept *kept, struct error *err)
{
	if (requirements_check(err))
		return -1;
	config->settings.maps_reader_fd = eventfd(0, EFD_CLOEXEC);
	if (config->settings.maps_reader_fd < 0)
		return error_set_errno(err, "cannot make an eventfd");
	return sockets_make(config, kept, err);
}

/* @config is NULL after an upgrade, when the sockets exist already. */
static int run(struct settings *settings, struct serve_config *config, char **argv)
{
	struct keeper keeper = { .settings = settings, .argv = argv };
	int status = EXIT_FAILURE;
	struct error err;

	prepare_process(&keeper);
	keeper.kept = kept_map(&settings->kept_fd, &err);
	if (!keeper.kept) {
		log_error("%s", err.text);
		return EXIT_FAILURE;
	}

	if (config && first_start(config, keeper.kept, &err))
		log_error("%s", err.text);
	else
		status = keep_engines(&keeper);
	sockets_remove(settings, keeper.kept);
	return status;
}

int keeper_start(struct serve_config *config, char **argv)
{
	return run(&config->settings, config, argv);
}

int keeper_resume(char **argv)
{
	static struct settings settings;
	struct error err;

	if (handover_receive(&settings, &err)) {
		log_error("%s", err.text);
		return EXIT_FAILURE;
	}
	return run(&settings, NULL, argv);
}
