// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper/child.h"
#include "keeper/handover.h"
#include "keeper/kept_memory.h"

#define HANDOVER_VARIABLE	"VERBENA_HANDOVER"
#define PROBE_VARIABLE		"VERBENA_HANDOVER_PROBE"
/* Not 0, which any program might return. */
#define PROBE_ACCEPTED		42
#define PROBE_TIMEOUT		(5 * NSEC_PER_SEC)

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

int handover_probe(struct error *err)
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

	status = child_wait(pid, PROBE_TIMEOUT);
	if (!WIFEXITED(status) || WEXITSTATUS(status) != PROBE_ACCEPTED)
		return error_set(err, "%s cannot take over this adapter's connections: shut the guests down, then stop and start the adapter",
				 path);
	return 0;
}

void handover_execute(const struct settings *settings, const struct kept *kept, char **argv,
		      struct error *err)
{
	char number[16];
	int fd;

	log_info("restarting as %s", program_path());
	kept_close_other_fds(settings, kept);
	fd = memfd_create("verbena-handover", 0);
	if (fd >= 0 && write(fd, settings, sizeof(*settings)) == sizeof(*settings)) {
		snprintf(number, sizeof(number), "%d", fd);
		setenv(HANDOVER_VARIABLE, number, 1);
		kept_set_close_on_exec(settings, kept, false);
		execv(program_path(), argv);
	}
	error_set_errno(err, "cannot execute %s", program_path());
	unsetenv(HANDOVER_VARIABLE);
	kept_set_close_on_exec(settings, kept, true);
}

bool handover_in_progress(void)
{
	return getenv(PROBE_VARIABLE) || getenv(HANDOVER_VARIABLE);
}

int handover_receive(struct settings *settings, struct error *err)
{
	const char *probe = getenv(PROBE_VARIABLE);
	u64 fd;

	if (probe)
		exit(strcmp(probe, layout_name()) ? EXIT_FAILURE : PROBE_ACCEPTED);
	if (parse_number(getenv(HANDOVER_VARIABLE) ?: "", 0, INT_MAX, &fd, err) ||
	    pread((int)fd, settings, sizeof(*settings), 0) != sizeof(*settings))
		return error_set(err, "cannot read the settings that the last program handed over");
	unsetenv(HANDOVER_VARIABLE);
	return 0;
}
