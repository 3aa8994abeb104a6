// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of a connection: accepting, serving, failing, and taking over from a dead engine. */
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "vfio/internal.h"

/* A request that has killed this many engines in replay is refused. */
#define MAX_REPLAYS 2

#define UNSHARED_RAM \
	"guest RAM is not shared through memfd, tmpfs or hugetlbfs: start QEMU with " \
	"-object memory-backend-memfd,id=ram,size=SIZE,share=on -machine memory-backend=ram"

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

bool vfio_attached(const struct vfio_dev *dev)
{
	return dev->state->stream.fd >= 0;
}

pid_t vfio_client_pid(const struct vfio_dev *dev)
{
	return dev->state->client_pid;
}

static void fail(struct vfio_dev *dev, const char *reason)
{
	dev->failure = reason;
	dev->ops->fail(dev, reason);
}

/*
 * Stops listening to a client, but keeps its connection, since QEMU cannot
 * survive losing it. The owner may be the caller, so it is told later.
 */
void vfio_break(struct vfio_dev *dev, const char *reason)
{
	dev->state->broken = true;
	dev->breakage = reason;
	timer_arm(dev->loop, &dev->deferred, 0);
}

static void run_request(struct vfio_dev *dev, const struct vfio_request *request)
{
	struct vfio_state *state = dev->state;
	int result = -EIO;

	if (unlikely(dev->replaying) && state->replays++ >= MAX_REPLAYS) {
		log_error("port %s: refused a request that keeps stopping the engine", dev->name);
	} else {
		barrier();
		result = vfio_handle_request(dev, request);
	}
	vfio_stream_finish(&state->stream, request, result);
	state->replays = 0;
	dev->replaying = false;
}

/*
 * Runs the buffered requests. Returns -EAGAIN if a reply has to wait for room;
 * the requests behind it wait too, so a client that does not read stalls itself.
 */
static int run_requests(struct vfio_dev *dev)
{
	struct vfio_stream *stream = &dev->state->stream;
	struct vfio_request request;
	int err;

	for (;;) {
		err = stream->reply_size ? vfio_stream_flush(stream) : 0;
		if (err)
			return err;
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
		else
			run_request(dev, &request);
	}
}

static void serve_client(struct vfio_dev *dev)
{
	int err = run_requests(dev);

	if (!err) {
		err = vfio_stream_receive(&dev->state->stream);
		if (!err)
			err = run_requests(dev);
	}
	if (err && err != -EAGAIN)
		vfio_dev_disconnect(dev);
	else
		loop_modify(dev->loop, &dev->client,
			    dev->state->stream.reply_size ? EPOLLOUT : EPOLLIN);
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
	serve_client(dev);
}

/* The owner may have failed already, over a symptom, so the cause is logged here. */
static void fail_memory(struct vfio_dev *dev, const char *reason)
{
	log_error("port %s: %s", dev->name, reason);
	fail(dev, reason);
}

static void dma_event_ready(struct watch *watch, u32 events)
{
	struct vfio_dev *dev = container_of(watch, struct vfio_dev, dma_event);
	eventfd_t count;

	eventfd_read(watch->fd, &count);
	if (dev->dma.faulted)
		fail_memory(dev, "guest memory has vanished: its file was shrunk, or its tmpfs or huge page pool is full");
	else if (dev->dma.touched_unshared && !dev->dma.file_bytes)
		fail_memory(dev, UNSHARED_RAM);
	else if (dev->dma.touched_unshared)
		log_warn("port %s: the guest asked for DMA to memory that is not shared: give every memory backend share=on, on memfd, tmpfs or hugetlbfs",
			 dev->name);
}

/* Safe to repeat, for when an engine dies part of the way through. */
static void release_client(struct vfio_dev *dev)
{
	vfio_stream_close(&dev->state->stream);
	vfio_irq_unbind_all(dev);
	dma_remove_all(&dev->dma);
	vfio_config_init(dev);
	dev->state->negotiated = false;
	dev->state->broken = false;
	dev->state->replays = 0;
	dev->replaying = false;
	dev->breakage = NULL;
	dev->failure = NULL;
}

void vfio_dev_disconnect(struct vfio_dev *dev)
{
	if (!vfio_attached(dev))
		return;
	vfio_reset(dev);
	dev->ops->detach(dev);
	loop_unwatch(dev->loop, &dev->client);
	timer_cancel(dev->loop, &dev->deferred);
	release_client(dev);
	log_info("port %s: detached", dev->name);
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
		vfio_dev_disconnect(dev);
	if (vfio_attached(dev))
		return -EBUSY;
	err = loop_watch(dev->loop, &dev->client, fd, EPOLLIN, client_ready);
	if (err)
		return err;

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	dev->state->client_pid = peer.pid;
	vfio_stream_open(&dev->state->stream, fd);
	log_info("port %s: attached to process %d", dev->name, peer.pid);
	dev->ops->attach(dev);
	return 0;
}

static void client_accepted(struct listener *listener, int fd)
{
	struct vfio_dev *dev = container_of(listener, struct vfio_dev, listener);
	int err = vfio_dev_connect(dev, fd);

	if (err == -EBUSY)
		log_warn("port %s: refused a second client: it is in use by process %d, and each guest needs a port of its own",
			 dev->name, dev->state->client_pid);
	if (!err)
		return;
	socket_hang_up(fd);
	close(fd);
}

static int resume_client(struct vfio_dev *dev)
{
	vfio_stream_recover(&dev->state->stream);
	dev->replaying = true;
	/* What is buffered already will raise no event, and the owner is not ready for it yet. */
	timer_arm(dev->loop, &dev->deferred, 0);
	return loop_watch(dev->loop, &dev->client, dev->state->stream.fd, EPOLLIN, client_ready);
}

int vfio_dev_init(struct vfio_dev *dev, struct loop *loop, struct vfio_state *state,
		  const char *name, const struct vfio_desc *desc, const struct vfio_ops *ops)
{
	int err;

	*dev = (struct vfio_dev){
		.name = name,
		.loop = loop,
		.ops = ops,
		.desc = *desc,
		.state = state,
	};
	timer_init(&dev->deferred, run_deferred);
	err = dma_map_init(&dev->dma, &state->dma);
	if (err)
		return err;

	if (vfio_attached(dev))
		err = resume_client(dev);
	else
		release_client(dev);
	if (!err)
		err = loop_watch(loop, &dev->dma_event, dev->dma.event_fd, EPOLLIN,
				 dma_event_ready);
	if (!err && state->listen_fd >= 0)
		err = listener_start(&dev->listener, loop, state->listen_fd, client_accepted);
	if (err)
		vfio_dev_destroy(dev);
	return err;
}

void vfio_dev_destroy(struct vfio_dev *dev)
{
	listener_stop(&dev->listener);
	timer_cancel(dev->loop, &dev->deferred);
	loop_unwatch(dev->loop, &dev->client);
	loop_unwatch(dev->loop, &dev->dma_event);
	dma_map_destroy(&dev->dma);
}
