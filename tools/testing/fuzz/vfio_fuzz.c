// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* vfio-user messages, to a port that is new or in the midst of its work. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz.h"

#define MAX_SENT_FDS (VFU_MAX_FDS + 2)

struct fuzzed {
	struct stage stage;
	struct guest *guest;
	int fds[5];
};

union payload {
	struct vfu_dma_map map;
	struct vfu_dma_unmap unmap;
	struct vfu_region_info region;
	struct vfu_set_irqs irqs;
	struct vfu_short_write write;
	struct {
		u64 count;
		struct vfu_short_write writes[2];
	} writes;
	u8 bytes[320];
};

static struct vfu_short_write take_write(struct input *input)
{
	static const u32 regions[] = {
		VERBENA_BAR_REGS, VERBENA_BAR_DOORBELL, VFIO_PCI_CONFIG_REGION_INDEX,
	};
	struct vfu_short_write write = { .access.count = sizeof(u32) };

	write.access.region = take_one_of(input, regions);
	write.access.offset = take(input, 1) * sizeof(u32);
	take_bytes(input, write.data, sizeof(u32));
	return write;
}

/* A valid payload for @command. Returns its size. */
static size_t take_payload(struct input *input, u16 command, union payload *payload)
{
	u64 size = (take(input, 1) % 8 ?: GUEST_RAM_SIZE / GUEST_PAGE) * GUEST_PAGE;

	switch (command) {
	case VFU_DMA_MAP:
		payload->map =
			(struct vfu_dma_map){ sizeof(payload->map), VFU_MAP_READ | VFU_MAP_WRITE, 0,
					      GUEST_RAM_BUS + take(input, 1) * GUEST_PAGE, size };
		return sizeof(payload->map);
	case VFU_DMA_UNMAP:
		payload->unmap =
			(struct vfu_dma_unmap){ sizeof(payload->unmap), 0,
						GUEST_RAM_BUS + take(input, 1) * GUEST_PAGE, size };
		return sizeof(payload->unmap);
	case VFU_GET_INFO ... VFU_GET_IRQ_INFO:
		payload->region =
			(struct vfu_region_info){ sizeof(payload->region), 0, take(input, 1) };
		return sizeof(payload->region);
	case VFU_SET_IRQS:
		payload->irqs = (struct vfu_set_irqs){
			sizeof(payload->irqs),
			VFIO_IRQ_SET_DATA_EVENTFD | VFIO_IRQ_SET_ACTION_TRIGGER,
			VFIO_PCI_MSI_IRQ_INDEX,
			0,
			1,
		};
		return sizeof(payload->irqs);
	case VFU_REGION_READ:
	case VFU_REGION_WRITE:
		payload->write = take_write(input);
		return sizeof(payload->write.access) +
		       (command == VFU_REGION_WRITE ? sizeof(u32) : 0);
	case VFU_REGION_WRITE_MULTI:
		payload->writes.count = ARRAY_SIZE(payload->writes.writes);
		for_each_in(write, payload->writes.writes)
			*write = take_write(input);
		return sizeof(payload->writes);
	default:
		size = take(input, 1);
		take_bytes(input, payload->bytes, size);
		return size;
	}
}

static void send_message(struct fuzzed *fuzzed, struct input *input, u8 how)
{
	struct {
		struct vfu_header header;
		union payload payload;
	} message = { .header.command = take(input, 1) % 17 };
	unsigned int fd_count = take(input, 1) % (how & BIT(3) ? MAX_SENT_FDS + 1 : 2);
	size_t size = sizeof(message.header) +
		      take_payload(input, message.header.command, &message.payload);
	int fds[MAX_SENT_FDS];

	for (unsigned int i = 0; i < fd_count; i++)
		fds[i] = take_one_of(input, fuzzed->fds);
	if (how & BIT(4))
		size = sizeof(message.header) + take(input, 1);
	message.header.size = size;
	message.header.flags = how & BIT(5) ? VFU_NO_REPLY : 0;
	take_changes(input, &message, size);
	if (how & BIT(6))
		size = 1 + take(input, 1) % size;
	client_try_send(&fuzzed->guest->client, &message, size, fds, fd_count);
}

static void discard_replies(const struct guest *guest)
{
	u8 bytes[VFU_MAX_MESSAGE];

	while (recv(guest->client.fd, bytes, sizeof(bytes), 0) > 0)
		;
}

void fuzz(struct input *input)
{
	struct fuzzed fuzzed;
	struct stage *stage = &fuzzed.stage;
	u8 how = take(input, 1);

	stage_create(stage, VERBENA_TRANSPORT_ROCE, NULL);
	fuzzed.guest = stage->actors[0].guest;
	if (how & 1)
		fuzzed.guest = sim_connect(stage->sim, sim_add_port(stage->sim, how / 2 % 3, NULL));
	fuzzed.fds[0] = fuzzed.guest->ram_fd;
	fuzzed.fds[1] = fuzzed.guest->irq_fds[0];
	fuzzed.fds[2] = memfd_create("small", 0);
	fuzzed.fds[3] = open("/dev/null", O_RDWR);
	fuzzed.fds[4] = socket(AF_UNIX, SOCK_STREAM, 0);
	must(!ftruncate(fuzzed.fds[2], GUEST_PAGE + 1));

	while (input->left) {
		how = take(input, 1);
		if (how % 8 < 5) {
			send_message(&fuzzed, input, how);
		} else if (how % 8 == 5) {
			actor_post(&stage->actors[1], &stage->actors[0], input, false);
		} else {
			stage_run(stage, input);
			discard_replies(fuzzed.guest);
		}
	}
	stage_run(stage, input);
	for (unsigned int i = 2; i < ARRAY_SIZE(fuzzed.fds); i++)
		close(fuzzed.fds[i]);
	stage_destroy(stage);
}
