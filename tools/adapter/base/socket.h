/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* UNIX stream sockets. Every descriptor made here is non-blocking and closed on exec. */
#ifndef VERBENA_BASE_SOCKET_H
#define VERBENA_BASE_SOCKET_H

#include <limits.h>
#include <sys/types.h>

#include "base/log.h"
#include "base/loop.h"

#define SOCKET_PATH_SIZE	108
#define SOCKET_NO_GROUP		((gid_t)-1)

/*
 * Listens on @path, for its owner and for @group alone. A socket that a dead
 * program left there is replaced. Returns the descriptor, or -1.
 */
int socket_listen(const char *path, gid_t group, struct error *err);
/* Clears @path of a socket on which nothing listens. Returns -1 if something else is there. */
int socket_remove_stale(const char *path, struct error *err);
/* Returns the descriptor, or -1 with errno set. */
int socket_connect(const char *path);

/* A listening socket's name in the file system. */
struct socket_file {
	char path[PATH_MAX];
	u64 inode;
};

/* socket_listen() on @file->path, which becomes absolute. */
int socket_file_create(struct socket_file *file, gid_t group, struct error *err);
/* Leaves the path alone if another program has taken it since. */
void socket_file_remove(const struct socket_file *file);

/*
 * For removing a socket whose path comes from the engine, which is not trusted. Pin the
 * path, have the port's socket closed, and then remove the file if that closed it too.
 * No other file passes this test.
 */
struct pinned_socket {
	int directory;
	int file;
	bool was_in_use;
	char name[NAME_MAX + 1];
};

/* @path need not be terminated if it has PATH_MAX bytes. */
void socket_pin(struct pinned_socket *pinned, const char *path);
/* Also unpins it. */
void socket_remove_if_closed(struct pinned_socket *pinned);

struct listener;
typedef void listener_fn(struct listener *listener, int fd);

/* Accepts connections from the event loop, and pauses when descriptors run out. */
struct listener {
	struct loop *loop;
	listener_fn *accepted;
	struct watch watch;
	struct timer backoff;
};

/* Returns 0 or a negative errno. @fd stays the caller's. */
int listener_start(struct listener *listener, struct loop *loop, int fd, listener_fn *accepted);
/* Does nothing to a zeroed listener. */
void listener_stop(struct listener *listener);

#endif
