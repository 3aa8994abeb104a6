// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/socket.h"

#define BACKLOG		64
#define ACCEPT_BACKOFF	(100 * NSEC_PER_MSEC)

#define EXIT_TRIES		50
#define EXIT_POLL_MICROSECONDS	10000

static int open_socket(const char *path, int type, bool server)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct sockaddr *generic = (struct sockaddr *)&address;
	size_t len = strlen(path);
	int fd, saved_errno;

	static_assert(sizeof(address.sun_path) == SOCKET_PATH_SIZE);
	if (!len || len >= SOCKET_PATH_SIZE) {
		errno = len ? ENAMETOOLONG : ENOENT;
		return -1;
	}
	memcpy(address.sun_path, path, len + 1);

	fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -1;
	if (server ? bind(fd, generic, sizeof(address)) || listen(fd, BACKLOG) :
		     connect(fd, generic, sizeof(address))) {
		saved_errno = errno;
		close(fd);
		errno = saved_errno;
		return -1;
	}
	return fd;
}

int socket_connect(const char *path)
{
	return open_socket(path, SOCK_STREAM, false);
}

/*
 * Whether a socket is open behind @path. Connecting a datagram socket tells, and the
 * owner of a stream socket never notices: the kernel refuses it with EPROTOTYPE.
 */
static bool in_use(const char *path)
{
	int probe = open_socket(path, SOCK_DGRAM, false);

	if (probe >= 0)
		close(probe);
	return probe >= 0 || errno == EPROTOTYPE;
}

int socket_remove_stale(const char *path, struct error *err)
{
	struct stat st;

	if (lstat(path, &st))
		return 0;
	if (!S_ISSOCK(st.st_mode))
		return error_set(err, "%s exists and is not a socket: choose another path", path);

	/* The processes of a program that has just been killed take a moment to go. */
	for (int tries = 1; in_use(path); tries++) {
		if (tries == EXIT_TRIES)
			return error_set(err, "socket %s is in use: stop the program that listens on it, or choose another path",
					 path);
		usleep(EXIT_POLL_MICROSECONDS);
	}
	if (errno != ENOENT && (errno != ECONNREFUSED || unlink(path)))
		return error_set_errno(err, "cannot replace socket %s", path);
	return 0;
}

int socket_listen(const char *path, gid_t group, struct error *err)
{
	mode_t old_mask;
	int fd;

	if (socket_remove_stale(path, err))
		return -1;

	/* Create it for its owner alone, and open it to the group only after the chown. */
	old_mask = umask(0177);
	fd = open_socket(path, SOCK_STREAM, true);
	umask(old_mask);
	if (fd < 0)
		return error_set_errno(err, "cannot listen on %s", path);

	if (group != SOCKET_NO_GROUP &&
	    (lchown(path, -1, group) || fchmodat(AT_FDCWD, path, 0660, AT_SYMLINK_NOFOLLOW))) {
		error_set_errno(err,
				"cannot give %s to group %u, of which this user must be a member",
				path, group);
		unlink(path);
		close(fd);
		return -1;
	}
	return fd;
}

int socket_file_create(struct socket_file *file, gid_t group, struct error *err)
{
	int fd = socket_listen(file->path, group, err);
	char absolute[PATH_MAX];
	struct stat st;

	if (fd < 0)
		return -1;
	if (lstat(file->path, &st) || !realpath(file->path, absolute)) {
		error_set_errno(err, "cannot find the full path of %s", file->path);
		unlink(file->path);
		close(fd);
		return -1;
	}
	memcpy(file->path, absolute, strlen(absolute) + 1);
	file->inode = st.st_ino;
	return fd;
}

void socket_file_remove(const struct socket_file *file)
{
	struct stat st;

	if (!lstat(file->path, &st) && S_ISSOCK(st.st_mode) && st.st_ino == file->inode)
		unlink(file->path);
}

static bool pinned_in_use(const struct pinned_socket *pinned)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", pinned->file);
	return in_use(path);
}

void socket_pin(struct pinned_socket *pinned, const char *path)
{
	char copy[PATH_MAX];

	/* Both functions may change their argument. */
	snprintf(copy, sizeof(copy), "%.*s", PATH_MAX - 1, path);
	snprintf(pinned->name, sizeof(pinned->name), "%s", basename(copy));
	pinned->directory = open(dirname(copy), O_PATH | O_DIRECTORY | O_CLOEXEC);
	pinned->file = openat(pinned->directory, pinned->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	pinned->was_in_use = pinned_in_use(pinned);
}

void socket_remove_if_closed(struct pinned_socket *pinned)
{
	struct stat then, now;

	if (pinned->was_in_use && !pinned_in_use(pinned) && errno == ECONNREFUSED &&
	    !fstat(pinned->file, &then) &&
	    !fstatat(pinned->directory, pinned->name, &now, AT_SYMLINK_NOFOLLOW) &&
	    now.st_ino == then.st_ino)
		unlinkat(pinned->directory, pinned->name, 0);
	if (pinned->file >= 0)
		close(pinned->file);
	if (pinned->directory >= 0)
		close(pinned->directory);
}

static void listener_ready(struct watch *watch, u32 events)
{
	struct listener *listener = container_of(watch, struct listener, watch);
	int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0) {
		listener->accepted(listener, fd);
	} else if (errno != EAGAIN) {
		log_warn("cannot accept a connection: %m");
		loop_modify(listener->loop, watch, 0);
		timer_arm(listener->loop, &listener->backoff, ACCEPT_BACKOFF);
	}
}

static void resume_accepting(struct timer *timer)
{
	struct listener *listener = container_of(timer, struct listener, backoff);

	loop_modify(listener->loop, &listener->watch, EPOLLIN);
}

int listener_start(struct listener *listener, struct loop *loop, int fd, listener_fn *accepted)
{
	*listener = (struct listener){ .loop = loop, .accepted = accepted };
	timer_init(&listener->backoff, resume_accepting);
	return loop_watch(loop, &listener->watch, fd, EPOLLIN, listener_ready);
}

void listener_stop(struct listener *listener)
{
	timer_cancel(listener->loop, &listener->backoff);
	loop_unwatch(listener->loop, &listener->watch);
}
