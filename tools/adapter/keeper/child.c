// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/loop.h"
#include "keeper/child.h"

pid_t child_start(int signo)
{
	pid_t self = getpid();
	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);

	if (pid < 0)
		log_error("cannot start a process: %m");
	if (!pid && (prctl(PR_SET_PDEATHSIG, signo) || getppid() != self))
		kill(getpid(), signo);
	return pid;
}

int child_wait(pid_t pid, u64 timeout)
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
