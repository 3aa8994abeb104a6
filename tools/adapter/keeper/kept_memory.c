// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "keeper/kept_memory.h"

struct kept *kept_map(int *fd, struct error *err)
{
	struct kept *kept = MAP_FAILED;

	if (*fd < 0)
		*fd = memfd_create("verbena-kept", MFD_CLOEXEC);
	if (*fd >= 0 && !ftruncate(*fd, sizeof(*kept)))
		kept = mmap(NULL, sizeof(*kept), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
			    *fd, 0);
	if (kept == MAP_FAILED) {
		error_set_errno(err, "cannot reserve %zu GiB of address space (see \"ulimit -v\" and \"ulimit -f\")",
				sizeof(*kept) >> 30);
		return NULL;
	}
	/* It is sparse, and a core dump would allocate and write every page of it. */
	madvise(kept, sizeof(*kept), MADV_DONTDUMP);
	return kept;
}

void kept_unmap(struct kept *kept)
{
	munmap(kept, sizeof(*kept));
}

struct fd_set_builder {
	int fds[KEPT_MAX_FDS];
	size_t count;
};

static void for_each_kept_fd(const struct settings *settings, const struct kept *kept,
			     void (*visit)(int fd, void *data), void *data)
{
	visit(settings->control_fd, data);
	visit(settings->kept_fd, data);
	visit(settings->maps_reader_fd, data);
	for (unsigned int i = 0; i < MAX_PORTS; i++)
		if (kept->ports[i].used)
			vfio_state_for_each_fd(&kept->vfio[i], visit, data);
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

void kept_close_other_fds(const struct settings *settings, const struct kept *kept)
{
	static struct fd_set_builder set;
	unsigned int next = STDERR_FILENO + 1;

	set.count = 0;
	for_each_kept_fd(settings, kept, collect_fd, &set);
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

void kept_set_close_on_exec(const struct settings *settings, const struct kept *kept, bool enable)
{
	int flags = enable ? FD_CLOEXEC : 0;

	for_each_kept_fd(settings, kept, set_fd_flags, &flags);
}
