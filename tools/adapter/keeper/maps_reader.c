// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "keeper/maps_reader.h"

/* What one line of /proc/PID/maps says of the file: "START-END rw-s OFFSET MAJOR:MINOR INODE". */
static enum sharing parse_line(const char *line, u64 device, u64 inode)
{
	unsigned int major, minor;
	char mode[5];
	u64 number;

	/* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers. */
	if (sscanf(line, "%*s %4s %*s %x:%x %llu", mode, &major, &minor, &number) != 4 ||
	    number != inode || makedev(major, minor) != device)
		return SHARING_UNKNOWN;
	/* A private mapping that cannot be written never parts from the file. */
	return mode[1] == 'w' && mode[3] == 'p' ? SHARING_PRIVATE : SHARING_SHARED;
}

static enum sharing find_sharing(pid_t pid, u64 device, u64 inode)
{
	enum sharing result = SHARING_UNKNOWN;
	char path[32], *line = NULL;
	size_t size = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	maps = fopen(path, "re");
	if (!maps)
		return SHARING_UNKNOWN;
	while (result != SHARING_PRIVATE && getline(&line, &size, maps) > 0) {
		enum sharing sharing = parse_line(line, device, inode);

		if (sharing != SHARING_UNKNOWN)
			result = sharing;
	}
	free(line);
	fclose(maps);
	return result;
}

/* This process is outside the sandbox, so it takes nothing from the engine but these numbers. */
static void answer(struct vfio_state *port)
{
	struct sharing_query *query = &port->sharing;
	u32 asked = __atomic_load_n(&query->asked, __ATOMIC_ACQUIRE);

	if (asked == query->answered)
		return;
	query->answer = find_sharing(port->client_pid, query->device, query->inode);
	__atomic_store_n(&query->answered, asked, __ATOMIC_RELEASE);
}

void maps_reader_main(const struct settings *settings, struct kept *kept)
{
	int wake_fd = settings->maps_reader_fd;
	eventfd_t count;

	prctl(PR_SET_NAME, "verbena-maps");
	/* With a descriptor table of its own, the engine cannot read the files that it opens. */
	if (close_range(wake_fd + 1, UINT_MAX, CLOSE_RANGE_UNSHARE))
		_exit(EXIT_FAILURE);
	close_range(0, wake_fd - 1, 0);

	do {
		for (unsigned int i = 0; i < MAX_PORTS; i++)
			if (READ_ONCE(kept->ports[i].used))
				answer(&kept->vfio[i]);
	} while (!eventfd_read(wake_fd, &count));
	_exit(EXIT_FAILURE);
}
