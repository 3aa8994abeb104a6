// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the host can do at best, with no adapter in the way. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench.h"

#define STOP UINT64_MAX

struct copy {
	u8 *to;
	u8 *from;
	u32 size;
};

static u64 copy_once(void *data)
{
	const struct copy *copy = data;

	memcpy(copy->to, copy->from, copy->size);
	barrier();
	return copy->size;
}

/* In shared memory, as guest RAM is. */
double measure_memcpy(const struct row *row)
{
	size_t total = 2 * (size_t)row->size;
	u8 *memory = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	double rate;

	must(memory != MAP_FAILED);
	memset(memory, 1, total);
	rate = per_second(copy_once, &(struct copy){ memory, memory + row->size, row->size });
	munmap(memory, total);
	return rate / 1e9;
}

struct stream_end {
	int fd;
	u8 *buffer;
	u32 size;
};

static void *read_to_end(void *data)
{
	const struct stream_end *end = data;

	while (recv(end->fd, end->buffer, end->size, MSG_WAITALL) > 0)
		;
	return NULL;
}

static u64 write_once(void *data)
{
	const struct stream_end *end = data;

	must(send(end->fd, end->buffer, end->size, 0) == end->size);
	return end->size;
}

/* A UNIX stream socket between two threads, with the send buffer that an uplink asks for. */
double measure_socket(const struct row *row)
{
	struct stream_end writer = { .buffer = must_alloc(row->size), .size = row->size };
	struct stream_end reader = { .buffer = must_alloc(row->size), .size = row->size };
	int fds[2], send_buffer = 1 << 20;
	pthread_t thread;
	double rate;

	must(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	must(!setsockopt(fds[0], SOL_SOCKET, SO_SNDBUF, &send_buffer, sizeof(send_buffer)));
	writer.fd = fds[0];
	reader.fd = fds[1];
	memset(writer.buffer, 1, row->size);
	must(!pthread_create(&thread, NULL, read_to_end, &reader));
	rate = per_second(write_once, &writer);
	close(writer.fd);
	pthread_join(thread, NULL);
	close(reader.fd);
	free(writer.buffer);
	free(reader.buffer);
	return rate / 1e9;
}

/* One line in each direction, as a send queue and a CQ have. */
struct lines {
	u64 ping __aligned(128);
	u64 pong __aligned(128);
	u64 sent __aligned(128);
};

static void *echo(void *data)
{
	struct lines *lines = data;

	for (u64 seen = 0, ping; seen != STOP; seen = ping) {
		while ((ping = READ_ONCE(lines->ping)) == seen)
			;
		WRITE_ONCE(lines->pong, ping);
	}
	return NULL;
}

static u64 round_trip(void *data)
{
	struct lines *lines = data;
	u64 ping = ++lines->sent;

	WRITE_ONCE(lines->ping, ping);
	while (READ_ONCE(lines->pong) != ping)
		;
	return 1;
}

double measure_cache_line(const struct row *row)
{
	struct lines lines = {};
	pthread_t thread;
	double time;

	must(!pthread_create(&thread, NULL, echo, &lines));
	time = median_time(round_trip, &lines);
	WRITE_ONCE(lines.ping, STOP);
	pthread_join(thread, NULL);
	return time;
}
