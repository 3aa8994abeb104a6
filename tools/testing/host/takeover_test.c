// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Servers that are killed within microseconds of their start, one after another,
 * must between them answer each request once and keep each descriptor.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "plumbing.h"
#include "vfio/state.h"

#define POISON_REGISTER	0x800
#define FIRST_LOOSE_FD	100
#define LAST_LOOSE_FD	400
#define BATCH		24
#define DEATHS		400

struct fixture {
	struct client client;
	struct vfio_state *state;
	u64 seed;
	u64 longest_life;
	bool forgive;		/* no death counts against a request */
	unsigned int deaths;
	unsigned int futile;	/* lives in a row that finished no request */
};

/* A register reads as its own offset. */
static u32 read_register(struct bus *bus, u32 offset)
{
	if (offset == POISON_REGISTER)
		_exit(1);
	return offset;
}

static void ignore_write(struct bus *bus, u32 offset, u32 value)
{
}

static void ignore(struct bus *bus)
{
}

static __noreturn void serve(struct vfio_state *state, u64 life)
{
	static const struct bus_device_ops ops = {
		read_register, ignore_write, ignore_write, ignore, ignore, ignore,
	};
	struct sigevent death = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec when = { .it_value.tv_nsec = (long)life };
	static struct vfio_dev dev;
	static struct loop loop;
	static struct bus bus = {
		.frontend = &dev.frontend, .device_ops = &ops, .loop = &loop, .name = "test",
	};
	timer_t timer;

	vfio_dev_init(&dev, state, false);
	if (timer_create(CLOCK_MONOTONIC, &death, &timer) || loop_init(&loop) || bus_start(&bus))
		_exit(2);
	timer_settime(timer, 0, &when, NULL);
	for (;;)
		loop_run_once(&loop, true);
}

static void mark_kept(int fd, void *kept)
{
	((bool *)kept)[fd] = true;
}

/* The keeper's part: one short-lived server, then close what it left behind. */
static void run_one_server(void *data, u64 deadline)
{
	struct fixture *f = data;
	/* On a slow machine even the longest life can be too short for some request. */
	u64 life = 1 + random_below(&f->seed, f->longest_life << min(f->futile / 8, 5U));
	u64 consumed = f->state->stream.consumed;
	bool kept[LAST_LOOSE_FD] = {};
	pid_t pid;

	if (f->forgive)
		f->state->replays = 0;
	pid = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	if (!pid)
		serve(f->state, life);
	must(waitpid(pid, NULL, 0) == pid);
	f->deaths++;
	f->futile = f->state->stream.consumed == consumed ? f->futile + 1 : 0;

	vfio_state_for_each_fd(f->state, mark_kept, kept);
	for (int fd = FIRST_LOOSE_FD; fd < LAST_LOOSE_FD; fd++)
		if (!kept[fd])
			close(fd);
}

static int setup(void **state)
{
	struct fixture *f = must_alloc(sizeof(*f));
	int ends[2];

	f->state = mmap(NULL, sizeof(*f->state), PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	must(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	vfio_state_init(f->state, -1);
	vfio_stream_open(&f->state->stream, ends[0]);
	f->client = (struct client){ .fd = ends[1], .pump = run_one_server, .pump_data = f };
	f->longest_life = 400 * NSEC_PER_USEC;
	f->forgive = true;
	*state = f;
	return 0;
}

static int teardown(void **state)
{
	struct fixture *f = *state;

	close_range(STDERR_FILENO + 1, LAST_LOOSE_FD, 0);
	munmap(f->state, sizeof(*f->state));
	free(f);
	return 0;
}

/* From here on, each new descriptor is a server's. */
static void start(struct fixture *f)
{
	while (fcntl(FIRST_LOOSE_FD - 1, F_GETFD) < 0)
		must(dup(STDERR_FILENO) >= 0);
	assert_int_equal(client_negotiate(&f->client), 0);
}

static void expect_reply(struct fixture *f, u16 id, u16 command)
{
	assert_true(client_receive(&f->client) >= 0);
	assert_int_equal(f->client.reply.header.id, id);
	assert_int_equal(f->client.reply.header.command, command);
}

/* In two parts, so that a server may die with half of it and its descriptor. */
static void send_map(struct fixture *f, u64 iova, int fd)
{
	struct {
		struct vfu_header header;
		struct vfu_dma_map map;
	} request = {
		{ .id = f->client.next_id++, .command = VFU_DMA_MAP, .size = sizeof(request) },
		{ sizeof(request.map), MAP_RW, 0, iova, PAGE },
	};
	size_t first = 1 + random_below(&f->seed, sizeof(request) - 1);

	must(client_try_send(&f->client, &request, first, &fd, 1) > 0);
	if (!random_below(&f->seed, BATCH))
		run_one_server(f, 0);
	must(client_try_send(&f->client, (u8 *)&request + first, sizeof(request) - first, NULL,
			     0) > 0);
}

static void map_and_read(struct fixture *f, const int *files)
{
	u16 id = f->client.next_id;

	for (u64 i = 0; i < BATCH; i++) {
		struct vfu_access read = { .offset = 4 * i, .count = 4 };

		send_map(f, i * PAGE, files[i]);
		must(!client_send(&f->client, VFU_REGION_READ, 0, &read, sizeof(read), NULL, 0));
	}
	for (u64 i = 0; i < BATCH; i++) {
		u32 value;

		expect_reply(f, id++, VFU_DMA_MAP);
		expect_reply(f, id++, VFU_REGION_READ);
		memcpy(&value, f->client.reply.payload + sizeof(struct vfu_access), sizeof(value));
		assert_int_equal(le32toh(value), 4 * i);
	}
}

/* File N starts with the byte N. */
static void expect_mappings(struct fixture *f, unsigned int count)
{
	static struct dma_map map;

	assert_int_equal(dma_map_init(&map, &f->state->dma), 0);
	assert_int_equal(map.count, count);
	for (unsigned int i = 0; i < count; i++) {
		u8 byte;

		assert_int_equal(dma_read(&map, i * PAGE, &byte, 1), 0);
		assert_int_equal(byte, i);
	}
	assert_int_equal(map.file_bytes, count * PAGE);
	dma_map_destroy(&map);
}

static void nothing_is_lost_or_answered_twice(void **state)
{
	struct fixture *f = *state;
	int files[BATCH];
	u8 byte;

	for (byte = 0; byte < BATCH; byte++) {
		files[byte] = memory_file(PAGE);
		must(write(files[byte], &byte, 1) == 1);
	}
	start(f);
	while (f->deaths < DEATHS) {
		map_and_read(f, files);
		expect_mappings(f, BATCH);
		assert_int_equal(client_unmap(&f->client, 0, BATCH * PAGE), 0);
		expect_mappings(f, 0);
	}
	f->longest_life = 20 * NSEC_PER_MSEC;
	run_one_server(f, 0);
	assert_int_equal(read(f->client.fd, &byte, 1), -1);
	assert_int_equal(errno, EAGAIN);
}

static void request_that_kills_every_server_is_refused(void **state)
{
	struct fixture *f = *state;
	u64 value;

	f->longest_life = 20 * NSEC_PER_MSEC;
	start(f);
	f->forgive = false;
	assert_int_equal(client_read(&f->client, 0, POISON_REGISTER, 4, &value), -EIO);
	f->forgive = true;
	assert_int_equal(client_read(&f->client, 0, 16, 4, &value), 0);
	assert_int_equal(value, 16);
}

RUN_TESTS(cmocka_unit_test_setup_teardown(nothing_is_lost_or_answered_twice, setup, teardown),
	  cmocka_unit_test_setup_teardown(request_that_kills_every_server_is_refused, setup,
					  teardown))
