// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <rdma/verbena_hw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"
#include "local/session.h"

static struct local_session *to_session(const struct bus_frontend *frontend)
{
	return container_of(frontend, struct local_session, frontend);
}

static void flush(struct local_session *session)
{
	if (write(session->fd, session->out, session->out_end) != (ssize_t)session->out_end)
		log_warn("port %s: the kernel refused a message", session->bus->name);
	session->out_end = 0;
	timer_cancel(session->bus->loop, &session->flush_timer);
}

static void flush_due(struct timer *timer)
{
	flush(container_of(timer, struct local_session, flush_timer));
}

u8 *local_session_reserve(struct local_session *session)
{
	if (sizeof(session->out) - session->out_end <
	    verbena_local_msg_size(VERBENA_LOCAL_MAX_FRAME))
		flush(session);
	return session->out + session->out_end + sizeof(struct verbena_local_msg);
}

/* Messages gather until the event loop next runs, and then go in one system call. */
static void commit(struct local_session *session, struct verbena_local_msg msg)
{
	if (!session->out_end)
		timer_arm(session->bus->loop, &session->flush_timer, 0);
	memcpy(session->out + session->out_end, &msg, sizeof(msg));
	session->out_end += verbena_local_msg_size(msg.length);
}

void local_session_commit(struct local_session *session, size_t length)
{
	commit(session, (struct verbena_local_msg){ .type = VERBENA_LOCAL_FRAME, .length = length });
}

static void post(struct local_session *session, enum verbena_local_type type, u32 key, u32 value)
{
	local_session_reserve(session);
	commit(session, (struct verbena_local_msg){ .type = type, .key = key, .value = value });
}

static void post_register(struct local_session *session, u32 offset)
{
	struct bus *bus = session->bus;

	post(session, VERBENA_LOCAL_REGISTER, offset, bus->device_ops->read_register(bus, offset));
}

static void fail(struct local_session *session, const char *why)
{
	session->bus->failure = why;
	session->bus->device_ops->fail(session->bus);
}

/* A fault put scratch memory in the window's place; see bus/dma.h. */
static int map_window_again(struct local_session *session)
{
	dma_remove_all(&session->bus->dma);
	session->has_page_tables = false;
	return dma_add_window(&session->bus->dma, session->fd, session->window_size);
}

static void reset(struct local_session *session, u32 number)
{
	struct bus *bus = session->bus;

	bus->device_ops->reset(bus);
	bus->failure = NULL;
	post(session, VERBENA_LOCAL_RESET, number, 0);
	if ((dma_faulted(&bus->dma) || !bus->dma.count) && map_window_again(session))
		fail(session, "cannot map the DMA window");
	/* The next message may start DMA, for which the window must be open. */
	flush(session);
}

static void handle(struct local_session *session, const struct verbena_local_msg *msg)
{
	struct bus *bus = session->bus;

	switch (msg->type) {
	case VERBENA_LOCAL_DOORBELL:
		bus->device_ops->doorbell(bus, msg->key, msg->value);
		break;
	case VERBENA_LOCAL_FRAME:
		session->ops->receive(session, (const u8 *)(msg + 1), msg->length);
		break;
	case VERBENA_LOCAL_REGISTER:
		bus->device_ops->write_register(bus, msg->key, msg->value);
		break;
	case VERBENA_LOCAL_RESET:
		reset(session, msg->key);
		break;
	default:
		break;
	}
}

/* Returns false if the link is gone, and with it the session. */
static bool serve(struct local_session *session)
{
	if (session->in_start == session->in_end) {
		ssize_t length = read(session->fd, session->in, sizeof(session->in));

		if (!length) {
			session->ops->closed(session);
			return false;
		}
		session->in_start = 0;
		session->in_end = max_t(ssize_t, length, 0);
	}

	while (session->in_start < session->in_end && !session->bus->resetting) {
		const struct verbena_local_msg *msg = (void *)(session->in + session->in_start);

		session->in_start += verbena_local_msg_size(msg->length);
		handle(session, msg);
	}
	if (session->in_start < session->in_end)
		timer_arm(session->bus->loop, &session->resume_timer, 0);
	return true;
}

void local_session_poll(struct local_session *session)
{
	serve(session);
}

static void readable(struct watch *watch, u32 events)
{
	serve(container_of(watch, struct local_session, watch));
}

static void resume_due(struct timer *timer)
{
	serve(container_of(timer, struct local_session, resume_timer));
}

static void window_faulted(struct watch *watch, u32 events)
{
	struct local_session *session = container_of(watch, struct local_session, dma_event);
	eventfd_t count;

	eventfd_read(watch->fd, &count);
	/* If the driver has fenced the device, that explains the fault, and a reset is waiting. */
	if (serve(session) && dma_faulted(&session->bus->dma))
		fail(session, "a request led to memory that is not mapped for DMA");
}

static void stop(struct bus_frontend *frontend)
{
	struct local_session *session = to_session(frontend);
	struct bus *bus = session->bus;

	loop_unwatch(bus->loop, &session->watch);
	loop_unwatch(bus->loop, &session->dma_event);
	timer_cancel(bus->loop, &session->resume_timer);
	timer_cancel(bus->loop, &session->flush_timer);
	session->serving = false;
	dma_remove_all(&bus->dma);
	dma_map_destroy(&bus->dma);
	free(session->table);
}

static int start(struct bus_frontend *frontend, struct bus *bus)
{
	struct local_session *session = to_session(frontend);
	int err;

	session->bus = bus;
	/* It is large, but only its first pages are ever touched. */
	session->table = calloc(1, sizeof(*session->table));
	if (!session->table)
		return -ENOMEM;
	err = dma_map_init(&bus->dma, session->table);
	if (err) {
		free(session->table);
		return err;
	}

	err = dma_add_window(&bus->dma, session->fd, session->window_size);
	if (!err)
		err = loop_watch(bus->loop, &session->watch, session->fd, EPOLLIN, readable);
	if (!err)
		err = loop_watch(bus->loop, &session->dma_event, bus->dma.event_fd, EPOLLIN,
				 window_faulted);
	if (err)
		stop(frontend);
	return err;
}

void local_session_announce(struct local_session *session)
{
	session->serving = true;
	for (u32 i = 0; i < VERBENA_LOCAL_REGISTERS; i++)
		post_register(session, i * sizeof(u32));
	post(session, VERBENA_LOCAL_READY, 0, 0);
	flush(session);
}

static bool attached(const struct bus_frontend *frontend)
{
	return to_session(frontend)->serving;
}

static u64 machine(const struct bus_frontend *frontend)
{
	return 0;
}

/* The kernel shuts the window when it wants no DMA, and does not ask. */
static bool dma_enabled(const struct bus_frontend *frontend)
{
	return true;
}

static void interrupt(struct bus_frontend *frontend, unsigned int vector)
{
	struct local_session *session = to_session(frontend);

	if (!session->serving)
		return;
	if (!vector)
		post_register(session, VERBENA_REG_STATE);
	post(session, VERBENA_LOCAL_INTERRUPT, vector, 0);
	flush(session);
}

/* The tables take 0.2% of RAM, which a link that carries no storage is spared. */
static void expect_storage(struct bus_frontend *frontend)
{
	struct local_session *session = to_session(frontend);
	u64 view;

	if (session->has_page_tables)
		return;
	session->has_page_tables = true;
	view = (uintptr_t)dma_translate_whole(&session->bus->dma, 0, 1, false);
	post(session, VERBENA_LOCAL_PAGE_TABLES, view >> 32, view);
	flush(session);
}

static const struct bus_frontend_ops frontend_ops = {
	.start = start,
	.stop = stop,
	.attached = attached,
	.machine = machine,
	.dma_enabled = dma_enabled,
	.interrupt = interrupt,
	.expect_storage = expect_storage,
};

void local_session_init(struct local_session *session, int fd, u64 window_size,
			const struct local_session_ops *ops)
{
	/* The buffers too, so that their first use needs no memory; see engine/resident.h. */
	explicit_bzero(session, sizeof(*session));
	session->frontend.ops = &frontend_ops;
	session->ops = ops;
	session->fd = fd;
	session->window_size = window_size;
	timer_init(&session->resume_timer, resume_due);
	timer_init(&session->flush_timer, flush_due);
}
