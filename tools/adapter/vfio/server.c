// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of a connection: accepting, serving, failing, and taking over from a dead engine. */
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/release.h"
#include "vfio/internal.h"

/* A request that has killed this many engines in replay is refused. */
#define MAX_REPLAYS 2
/* Requests that have removed this many mappings give the other ports a turn. */
#define UNMAPS_PER_TURN 1024
/* How often to look for the maps reader's answer. */
#define SHARING_POLL (100 * NSEC_PER_USEC)

#define UNSHARED_RAM \
	"guest RAM is not shared through memfd, tmpfs or hugetlbfs: start QEMU with " \
	"-object memory-backend-memfd,id=ram,size=SIZE,share=on -machine memory-backend=ram"
#define PARTLY_UNSHARED_RAM \
	"DMA failed, because part of the guest's RAM is not shared: give every memory backend " \
	"share=on, on memfd, tmpfs or hugetlbfs"

void vfio_state_init(struct vfio_state *state, int listen_fd)
{
	state->listen_fd = listen_fd;
	state->stream.fd = -1;
	for (unsigned int i = 0; i < VFIO_MAX_VECTORS; i++)
		state->irq_fds[i] = -1;
}

void vfio_state_for_each_fd(const struct vfio_state *state, void (*visit)(int fd, void *data),
			    void *data)
{
	const int *received;
	unsigned int count = vfio_stream_fds(&state->stream, &received);

	for (unsigned int i = 0; i < count; i++)
		visit(received[i], data);
	if (state->listen_fd >= 0)
		visit(state->listen_fd, data);
	if (state->stream.fd >= 0)
		visit(state->stream.fd, data);
	for (unsigned int i = 0; i < VFIO_MAX_VECTORS; i++)
		if (state->irq_fds[i] >= 0)
			visit(state->irq_fds[i], data);
	for (unsigned int i = 0; i < DMA_MAX_FILES; i++)
		if (state->dma.files[i].size)
			visit(state->dma.files[i].fd, data);
}

static bool vfio_attached(const struct vfio_dev *dev)
{
	return dev->state->stream.fd >= 0;
}

pid_t vfio_client_pid(const struct vfio_dev *dev)
{
	return dev->state->client_pid;
}

static void fail(struct vfio_dev *dev, const char *reason)
{
	dev->bus->failure = reason;
	dev->bus->device_ops->fail(dev->bus);
}

/*
 * Stops listening to a client, but keeps its connection, since QEMU cannot
 * survive losing it. The call may come from the device, so a timer tells it later.
 */
void vfio_break(struct vfio_dev *dev, const char *reason)
{
	dev->state->broken = true;
	dev->breakage = reason;
	timer_arm(dev->bus->loop, &dev->deferred, 0);
}

/* Returns 0 or -EINPROGRESS. */
static int run_request(struct vfio_dev *dev, struct vfio_request *request)
{
	struct vfio_state *state = dev->state;
	int result = -EIO;

	if (unlikely(dev->replaying) && !dev->in_progress && state->replays++ >= MAX_REPLAYS) {
		log_error("port %s: refused a request that keeps stopping the engine",
			  dev->bus->name);
	} else {
		barrier();
		result = vfio_handle_request(dev, request);
	}
	dev->in_progress = result == -EINPROGRESS;
	if (unlikely(dev->in_progress))
		return result;

	vfio_stream_finish(&state->stream, request, result);
	state->replays = 0;
	dev->replaying = false;
	return 0;
}

/* Takes one step in clearing up after a reset or a client. Returns 0 or -EINPROGRESS. */
static int clear_up(struct vfio_dev *dev)
{
	if (unlikely(dev->bus->resetting))
		return -EINPROGRESS;
	if (unlikely(dev->state->stale_memory)) {
		if (dma_remove_all(&dev->bus->dma))
			return -EINPROGRESS;
		barrier();
		dev->state->stale_memory = false;
	}
	return 0;
}

/*
 * Runs the buffered requests. Returns -EAGAIN if a reply has to wait for room, or
 * -EINPROGRESS if there is more to do after other ports have had their turn. Later
 * requests wait in both cases, so a client can stall only itself.
 */
static int run_requests(struct vfio_dev *dev)
{
	struct vfio_stream *stream = &dev->state->stream;
	u32 mappings = dev->bus->dma.count;
	struct vfio_request request;
	int err;

	for (;;) {
		err = stream->reply_size ? vfio_stream_flush(stream) : 0;
		if (!err)
			err = clear_up(dev);
		if (err)
			return err;
		if (unlikely(dev->bus->dma.count + UNMAPS_PER_TURN <= mappings))
			return -EINPROGRESS;
		if (unlikely(dev->state->broken)) {
			vfio_stream_discard(stream);
			return 0;
		}

		err = vfio_stream_peek(stream, &request);
		if (err == -EAGAIN) {
			dev->replaying = false;
			return 0;
		}
		if (err)
			vfio_break(dev, "the client sent a message of an impossible size");
		else if ((request.message.header.flags & VFU_TYPE_MASK) != VFU_TYPE_COMMAND)
			vfio_break(dev, "the client sent a message that is not a command");
		else if (run_request(dev, &request))
			return -EINPROGRESS;
	}
}

static void detach_client(struct vfio_dev *dev);

static void serve_client(struct vfio_dev *dev)
{
	int err = run_requests(dev);

	if (!err) {
		err = vfio_stream_receive(&dev->state->stream);
		if (!err)
			err = run_requests(dev);
	}
	if (err == -EINPROGRESS) {
		loop_modify(dev->bus->loop, &dev->client, 0);
		timer_arm(dev->bus->loop, &dev->deferred, dev->sharing_deadline ? SHARING_POLL : 0);
	} else if (err && err != -EAGAIN) {
		detach_client(dev);
	} else {
		loop_modify(dev->bus->loop, &dev->client,
			    dev->state->stream.reply_size ? EPOLLOUT : EPOLLIN);
	}
}

static void client_ready(struct watch *watch, u32 events)
{
	serve_client(container_of(watch, struct vfio_dev, client));
}

static void run_deferred(struct timer *timer)
{
	struct vfio_dev *dev = container_of(timer, struct vfio_dev, deferred);
	const char *breakage = dev->breakage;

	dev->breakage = NULL;
	if (breakage)
		fail(dev, breakage);
	if (vfio_attached(dev))
		serve_client(dev);
	else if (clear_up(dev))
		timer_arm(dev->bus->loop, timer, 0);
}

/* The failed access may already have failed the device with a vaguer reason, so log this one. */
static void fail_memory(struct vfio_dev *dev, const char *reason)
{
	log_error("port %s: %s", dev->bus->name, reason);
	fail(dev, reason);
}

static void dma_event_ready(struct watch *watch, u32 events)
{
	struct vfio_dev *dev = container_of(watch, struct vfio_dev, dma_event);
	struct bus *bus = dev->bus;
	eventfd_t count;

	eventfd_read(watch->fd, &count);
	if (dev->state->stale_memory)
		return;
	if (bus->dma.faulted) {
		fail_memory(dev, "guest memory has vanished: its file was shrunk, or its tmpfs or huge page pool is full");
	} else if (bus->dma.touched_unshared && !bus->dma.file_bytes) {
		fail_memory(dev, UNSHARED_RAM);
	} else if (bus->dma.touched_unshared) {
		/* Only the request fails, as it does for any address that cannot be reached. */
		bus->failure = PARTLY_UNSHARED_RAM;
		log_error("port %s: %s", bus->name, bus->failure);
	}
}

/* Safe to repeat, for when an engine dies part of the way through. */
static void release_client(struct vfio_dev *dev)
{
	dev->state->stale_memory = true;
	barrier();
	vfio_stream_close(&dev->state->stream);
	vfio_irq_unbind_all(dev);
	vfio_config_init(dev);
	dev->state->negotiated = false;
	dev->state->broken = false;
	dev->state->replays = 0;
	dev->replaying = false;
	dev->in_progress = false;
	dev->sharing_deadline = 0;
	dev->warned_of_sharing = false;
	dev->breakage = NULL;
	dev->bus->failure = NULL;
	if (clear_up(dev))
		timer_arm(dev->bus->loop, &dev->deferred, 0);
}

static void detach_client(struct vfio_dev *dev)
{
	vfio_reset(dev);
	loop_unwatch(dev->bus->loop, &dev->client);
	timer_cancel(dev->bus->loop, &dev->deferred);
	release_client(dev);
	log_info("port %s: detached", dev->bus->name);
}

bool vfio_dev_evict(struct vfio_dev *dev)
{
	if (vfio_attached(dev))
		detach_client(dev);
	return !clear_up(dev);
}

void vfio_dev_disconnect(struct vfio_dev *dev)
{
	vfio_dev_evict(dev);
	while (dma_remove_all(&dev->bus->dma))
		;
}

static bool client_has_gone(const struct vfio_dev *dev)
{
	struct pollfd client = { .fd = dev->state->stream.fd };

	return poll(&client, 1, 0) == 1;
}

int vfio_dev_connect(struct vfio_dev *dev, int fd)
{
	struct ucred peer = {};
	socklen_t size = sizeof(peer);
	int err;

	/* A new QEMU can arrive before we have read to the end of the old one. */
	if (vfio_attached(dev) && client_has_gone(dev))
		detach_client(dev);
	if (vfio_attached(dev))
		return -EBUSY;
	err = loop_watch(dev->bus->loop, &dev->client, fd, EPOLLIN, client_ready);
	if (err)
		return err;

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	dev->state->client_pid = peer.pid;
	vfio_stream_open(&dev->state->stream, fd);
	log_info("port %s: attached to process %d", dev->bus->name, peer.pid);
	dev->bus->device_ops->reset(dev->bus);
	return 0;
}

static void client_accepted(struct listener *listener, int fd)
{
	struct vfio_dev *dev = container_of(listener, struct vfio_dev, listener);
	int err = vfio_dev_connect(dev, fd);

	if (err == -EBUSY)
		log_warn("port %s: refused a second client: it is in use by process %d, and each guest needs a port of its own",
			 dev->bus->name, dev->state->client_pid);
	if (err)
		release_connection(fd);
}

static int resume_client(struct vfio_dev *dev)
{
	vfio_stream_recover(&dev->state->stream);
	dev->replaying = true;
	/*
	 * Requests that are already buffered raise no event. They cannot be run here, while
	 * the device is still being set up, so a timer does it.
	 */
	timer_arm(dev->bus->loop, &dev->deferred, 0);
	return loop_watch(dev->bus->loop, &dev->client, dev->state->stream.fd, EPOLLIN,
			  client_ready);
}

static struct vfio_dev *to_vfio_dev(const struct bus_frontend *frontend)
{
	return container_of(frontend, struct vfio_dev, frontend);
}

static void frontend_stop(struct bus_frontend *frontend)
{
	struct vfio_dev *dev = to_vfio_dev(frontend);
	struct loop *loop = dev->bus->loop;

	listener_stop(&dev->listener);
	timer_cancel(loop, &dev->deferred);
	loop_unwatch(loop, &dev->client);
	loop_unwatch(loop, &dev->dma_event);
	dma_map_destroy(&dev->bus->dma);
}

static int frontend_start(struct bus_frontend *frontend, struct bus *bus)
{
	struct vfio_dev *dev = to_vfio_dev(frontend);
	struct vfio_state *state = dev->state;
	int err;

	dev->bus = bus;
	err = dma_map_init(&bus->dma, &state->dma);
	if (err)
		return err;

	if (vfio_attached(dev))
		err = resume_client(dev);
	else
		release_client(dev);
	if (!err)
		err = loop_watch(bus->loop, &dev->dma_event, bus->dma.event_fd, EPOLLIN,
				 dma_event_ready);
	if (!err && state->listen_fd >= 0)
		err = listener_start(&dev->listener, bus->loop, state->listen_fd, client_accepted);
	if (err)
		frontend_stop(frontend);
	return err;
}

/* A process outside the adapter's PID namespace has the number 0. */
static u64 frontend_machine(const struct bus_frontend *frontend)
{
	const struct vfio_dev *dev = to_vfio_dev(frontend);

	return vfio_attached(dev) ? vfio_client_pid(dev) : 0;
}

static bool frontend_attached(const struct bus_frontend *frontend)
{
	return vfio_attached(to_vfio_dev(frontend));
}

static bool frontend_dma_enabled(const struct bus_frontend *frontend)
{
	return vfio_bus_master(to_vfio_dev(frontend));
}

static void frontend_interrupt(struct bus_frontend *frontend, unsigned int vector)
{
	vfio_signal(to_vfio_dev(frontend), vector);
}

static const struct bus_frontend_ops frontend_ops = {
	.start = frontend_start,
	.stop = frontend_stop,
	.attached = frontend_attached,
	.machine = frontend_machine,
	.dma_enabled = frontend_dma_enabled,
	.interrupt = frontend_interrupt,
};

void vfio_dev_init(struct vfio_dev *dev, struct vfio_state *state, bool msix)
{
	*dev = (struct vfio_dev){
		.frontend.ops = &frontend_ops,
		.maps_reader_fd = -1,
		.state = state,
		.msix = msix,
	};
	timer_init(&dev->deferred, run_deferred);
}
