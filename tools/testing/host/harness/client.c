// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harness/client.h"

#define PROPOSAL "{\"capabilities\":{\"max_msg_fds\":16,\"write_multiple\":true}}"

bool client_wait(struct client *client, u64 deadline)
{
	if (clock_now() >= deadline)
		return false;
	if (client->pump)
		client->pump(client->pump_data, deadline);
	else
		usleep(20);
	return true;
}

static bool wait_for_socket(struct client *client, short events, u64 deadline)
{
	struct pollfd socket = { .fd = client->fd, .events = events };

	if (client->pump)
		return client_wait(client, deadline);
	poll(&socket, 1, 100);
	return clock_now() < deadline;
}

ssize_t client_try_send(struct client *client, const void *bytes, size_t size, const int *fds,
			unsigned int fd_count)
{
	struct iovec iov = { .iov_base = (void *)bytes, .iov_len = size };
	struct msghdr message = { .msg_iov = &iov, .msg_iovlen = 1 };
	union {
		struct cmsghdr header;
		u8 space[CMSG_SPACE(sizeof(int) * 4 * VFU_MAX_FDS)];
	} control;
	ssize_t sent;

	if (fd_count) {
		must(CMSG_SPACE(sizeof(int) * fd_count) <= sizeof(control));
		memset(&control, 0, sizeof(control));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(sizeof(int) * fd_count);
		memcpy(CMSG_DATA(&control.header), fds, sizeof(int) * fd_count);
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(sizeof(int) * fd_count);
	}
	sent = sendmsg(client->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent >= 0)
		return sent;
	return errno == EAGAIN ? 0 : -errno;
}

int client_send(struct client *client, u16 command, u32 flags, const void *payload, size_t size,
		const int *fds, unsigned int fd_count)
{
	u64 deadline = clock_now() + HARNESS_TIMEOUT;
	struct vfu_message message;
	size_t done = 0;

	must(size <= sizeof(message.payload));
	message.header = (struct vfu_header){
		.id = client->next_id++,
		.command = command,
		.size = sizeof(message.header) + size,
		.flags = flags,
	};
	if (size)
		memcpy(message.payload, payload, size);

	for (;;) {
		ssize_t sent = client_try_send(client, (u8 *)&message + done,
					       message.header.size - done, fds,
					       done ? 0 : fd_count);

		if (sent < 0)
			return -EPIPE;
		done += sent;
		if (done == message.header.size)
			return 0;
		if (!wait_for_socket(client, POLLOUT, deadline))
			return -ETIMEDOUT;
	}
}

static int receive_all(struct client *client, void *to, size_t size)
{
	u64 deadline = clock_now() + HARNESS_TIMEOUT;

	while (size) {
		ssize_t got = recv(client->fd, to, size, MSG_DONTWAIT);

		if (got > 0) {
			to += got;
			size -= got;
		} else if (!got || errno != EAGAIN) {
			return -EPIPE;
		} else if (!wait_for_socket(client, POLLIN, deadline)) {
			return -ETIMEDOUT;
		}
	}
	return 0;
}

int client_receive(struct client *client)
{
	struct vfu_header *header = &client->reply.header;
	int err = receive_all(client, header, sizeof(*header));
	size_t size;

	if (err)
		return err;
	size = header->size - sizeof(*header);
	must(size <= sizeof(client->reply.payload));
	must((header->flags & VFU_TYPE_MASK) == VFU_TYPE_REPLY);
	err = receive_all(client, client->reply.payload, size);
	if (err)
		return err;
	return header->flags & VFU_ERROR ? -(int)header->error : (int)size;
}

int client_call(struct client *client, u16 command, const void *payload, size_t size,
		const int *fds, unsigned int fd_count)
{
	u16 id = client->next_id;
	int result = client_send(client, command, 0, payload, size, fds, fd_count);

	if (!result)
		result = client_receive(client);
	if (result >= 0)
		must(client->reply.header.id == id && client->reply.header.command == command);
	return result;
}

/* For the calls whose reply says nothing. */
static int call(struct client *client, u16 command, const void *payload, size_t size)
{
	return min(client_call(client, command, payload, size, NULL, 0), 0);
}

int client_negotiate(struct client *client)
{
	struct {
		struct vfu_version version;
		char json[sizeof(PROPOSAL)];
	} __packed request = { .json = PROPOSAL };

	return call(client, VFU_VERSION, &request, sizeof(request));
}

int client_map(struct client *client, u64 iova, u64 size, u32 flags, int fd, u64 offset)
{
	struct vfu_dma_map map = {
		.argsz = sizeof(map),
		.flags = flags,
		.offset = offset,
		.iova = iova,
		.size = size,
	};

	return client_call(client, VFU_DMA_MAP, &map, sizeof(map), &fd, fd >= 0);
}

int client_unmap(struct client *client, u64 iova, u64 size)
{
	struct vfu_dma_unmap unmap = { .argsz = sizeof(unmap), .iova = iova, .size = size };

	return call(client, VFU_DMA_UNMAP, &unmap, sizeof(unmap));
}

int client_set_irqs(struct client *client, const int *fds, unsigned int count)
{
	struct vfu_irq_info info = { .argsz = sizeof(info), .index = VFIO_PCI_MSIX_IRQ_INDEX };
	struct vfu_set_irqs set = {
		.argsz = sizeof(set),
		.flags = VFIO_IRQ_SET_DATA_EVENTFD | VFIO_IRQ_SET_ACTION_TRIGGER,
		.count = count,
	};
	int err = call(client, VFU_GET_IRQ_INFO, &info, sizeof(info));

	if (err)
		return err;
	memcpy(&info, client->reply.payload, sizeof(info));
	set.index = info.count ? VFIO_PCI_MSIX_IRQ_INDEX : VFIO_PCI_MSI_IRQ_INDEX;
	return client_call(client, VFU_SET_IRQS, &set, sizeof(set), fds, count);
}

int client_reset(struct client *client)
{
	return call(client, VFU_RESET, NULL, 0);
}

int client_read(struct client *client, u32 region, u64 offset, u32 size, u64 *value)
{
	struct vfu_access access = { .offset = offset, .region = region, .count = size };
	int err = call(client, VFU_REGION_READ, &access, sizeof(access));
	__le64 data = 0;

	if (!err)
		memcpy(&data, client->reply.payload + sizeof(access), size);
	*value = le64toh(data);
	return err;
}

static struct vfu_short_write make_write(u32 region, u64 offset, u32 size, u64 value)
{
	struct vfu_short_write write = {
		.access = { .offset = offset, .region = region, .count = size },
	};
	__le64 data = htole64(value);

	memcpy(write.data, &data, sizeof(data));
	return write;
}

int client_write(struct client *client, u32 region, u64 offset, u32 size, u64 value)
{
	struct vfu_short_write write = make_write(region, offset, size, value);

	return call(client, VFU_REGION_WRITE, &write, sizeof(write.access) + size);
}

int client_post(struct client *client, u32 region, u64 offset, u32 size, u64 value)
{
	struct vfu_short_write write = make_write(region, offset, size, value);

	return client_send(client, VFU_REGION_WRITE, VFU_NO_REPLY, &write,
			   sizeof(write.access) + size, NULL, 0);
}
