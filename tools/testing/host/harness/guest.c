// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/pci_regs.h>
#include <rdma/verbena_hw_paging.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness/guest.h"

struct guest *guest_create(int fd, unsigned int number)
{
	struct guest *guest = must_alloc(sizeof(*guest));

	guest->client.fd = fd;
	guest->number = number;
	list_init(&guest->objects);

	guest->ram_fd = memfd_create("guest", MFD_CLOEXEC);
	must(guest->ram_fd >= 0 && !ftruncate(guest->ram_fd, GUEST_RAM_SIZE));
	guest->ram =
		mmap(NULL, GUEST_RAM_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, guest->ram_fd, 0);
	must(guest->ram != MAP_FAILED);
	for (unsigned int i = 0; i < GUEST_VECTORS; i++) {
		guest->irq_fds[i] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		must(guest->irq_fds[i] >= 0);
	}
	return guest;
}

void guest_destroy(struct guest *guest)
{
	close(guest->client.fd);
	while (!list_empty(&guest->objects))
		guest_release(container_of(guest->objects.next, struct guest_object, node));
	for (unsigned int i = 0; i < GUEST_VECTORS; i++)
		close(guest->irq_fds[i]);
	munmap(guest->ram, GUEST_RAM_SIZE);
	close(guest->ram_fd);
	free(guest);
}

void guest_adopt(struct guest *guest, struct guest_object *object,
		 void (*release)(struct guest_object *object))
{
	object->release = release;
	list_add_tail(&object->node, &guest->objects);
}

void guest_attach(struct guest *guest)
{
	struct client *client = &guest->client;

	must(!client_negotiate(client));
	must(!client_map(client, GUEST_RAM_BUS, GUEST_RAM_SIZE, VFU_MAP_READ | VFU_MAP_WRITE,
			 guest->ram_fd, 0));
	must(!client_set_irqs(client, guest->irq_fds, GUEST_VECTORS));
}

u32 guest_read(struct guest *guest, enum verbena_reg reg)
{
	u64 value;

	must(!client_read(&guest->client, VERBENA_BAR_REGS, reg, sizeof(u32), &value));
	return value;
}

void guest_write(struct guest *guest, enum verbena_reg reg, u32 value)
{
	must(!client_write(&guest->client, VERBENA_BAR_REGS, reg, sizeof(u32), value));
}

void guest_set_bus_master(struct guest *guest, bool enabled)
{
	must(!client_write(&guest->client, VFIO_PCI_CONFIG_REGION_INDEX, PCI_COMMAND, sizeof(u16),
			   PCI_COMMAND_MEMORY | (enabled ? PCI_COMMAND_MASTER : 0)));
}

void guest_doorbell(struct guest *guest, u32 context, u32 qpn)
{
	guest->doorbells++;
	must(!client_post(&guest->client, VERBENA_BAR_DOORBELL,
			  (u64)context * VERBENA_DOORBELL_STRIDE, sizeof(u32), qpn));
}

int guest_try(struct guest *guest, u16 op, u32 id, struct verbena_cmd *cmd)
{
	u32 index = guest->command_index++;
	struct verbena_cmd *slot = &guest->commands[index % VERBENA_CMD_SLOTS];

	slot->op = htole16(op);
	slot->id = htole32(id);
	if (cmd)
		memcpy(slot->body, cmd->body, sizeof(slot->body));
	else
		memset(slot->body, 0, sizeof(slot->body));
	verbena_store(&slot->stamp, verbena_stamp(index));
	verbena_fence();
	if (verbena_load(&slot->done) != VERBENA_CMD_WATCHED) {
		guest->command_doorbells++;
		guest_write(guest, VERBENA_REG_CMD_DOORBELL, VERBENA_CMD_DOORBELL_RUN);
	}

	/* The engine takes a turn between any two accesses, so this needs no clock. */
	for (u32 turns = 0; verbena_load(&slot->done) != verbena_stamp(index); turns++)
		if (turns == 4 * VERBENA_CMD_SLOTS ||
		    guest_read(guest, VERBENA_REG_STATE) != VERBENA_HW_READY)
			return -1;
	if (cmd)
		*cmd = *slot;
	return le16toh(slot->status);
}

u32 guest_run(struct guest *guest, u16 op, u32 id, struct verbena_cmd *cmd)
{
	struct verbena_cmd empty = {};
	int status;

	cmd = cmd ?: &empty;
	status = guest_try(guest, op, id, cmd);
	if (status)
		harness_fail("command %u on object %#x has status %d", op, id, status);
	return le32toh(cmd->id);
}

u64 guest_counter(struct guest *guest, enum verbena_counter counter)
{
	struct verbena_cmd cmd = {};

	guest_run(guest, VERBENA_CMD_QUERY_COUNTERS, counter, &cmd);
	return le64toh(cmd.counters[0]);
}

int guest_set_ethernet(struct guest *guest, u16 mtu, u8 flags)
{
	struct verbena_cmd cmd = { .ethernet = { htole16(mtu), flags, .num_macs = 1 } };

	memcpy(cmd.ethernet.macs[0], guest->device.mac, sizeof(guest->device.mac));
	return guest_try(guest, VERBENA_CMD_SET_ETHERNET, 0, &cmd);
}

int guest_set_gid(struct guest *guest, u32 index, const u8 *gid, u16 vlan)
{
	struct verbena_cmd cmd = { .gid.vlan = htole16(vlan) };

	memcpy(cmd.gid.gid, gid, sizeof(cmd.gid.gid));
	memcpy(cmd.gid.mac, guest->device.mac, sizeof(cmd.gid.mac));
	return guest_try(guest, VERBENA_CMD_SET_GID, index, &cmd);
}

static void configure_ethernet(struct guest *guest)
{
	u8 host = guest->number + 1;
	const u8 gids[2][16] = {
		[GUEST_GID_IPV4] = { [10] = 0xff, 0xff, 10, 0, 0, host },
		[GUEST_GID_IPV6] = { 0xfd, [15] = host },
	};

	memcpy(guest->gids, gids, sizeof(gids));
	must(!guest_set_ethernet(guest, GUEST_ETH_MTU, VERBENA_ETH_UP));
	for (unsigned int i = 0; i < ARRAY_SIZE(gids); i++)
		must(!guest_set_gid(guest, i, gids[i], VERBENA_NO_VLAN));
}

static void create_eq(struct guest *guest, unsigned int number)
{
	struct verbena_ring_shape shape = verbena_ring_shape(GUEST_EQ_ENTRIES,
							     sizeof(struct verbena_eqe));
	struct verbena_cmd cmd = { .eq.vector = htole32(number) };

	verbena_ring_init(&guest->eqs[number], region_for_ring(guest, shape, &cmd.eq.ring)->data,
			  shape);
	guest_run(guest, VERBENA_CMD_CREATE_EQ, number, &cmd);
}

void guest_probe(struct guest *guest)
{
	struct verbena_cmd cmd = {};
	u64 ring;

	must(guest_read(guest, VERBENA_REG_MAGIC) == VERBENA_MAGIC);
	must(guest_read(guest, VERBENA_REG_VERSION) == VERBENA_HW_VERSION);
	guest_write(guest, VERBENA_REG_CONTROL, VERBENA_CONTROL_RESET);
	guest_set_bus_master(guest, true);

	guest->commands = guest_alloc(guest, VERBENA_SECTION_OFFSET + sizeof(__le32), GUEST_PAGE);
	guest->command_index = VERBENA_RING_START;
	ring = guest_bus(guest, guest->commands);
	guest_write(guest, VERBENA_REG_CMD_RING_LO, ring);
	guest_write(guest, VERBENA_REG_CMD_RING_HI, ring >> 32);
	guest_write(guest, VERBENA_REG_CONTROL, VERBENA_CONTROL_ENABLE);
	must(guest_read(guest, VERBENA_REG_STATE) == VERBENA_HW_READY);

	guest_run(guest, VERBENA_CMD_QUERY_DEVICE, 0, &cmd);
	guest->device = cmd.device;
	for (unsigned int i = 0; i < GUEST_VECTORS; i++)
		create_eq(guest, i);
	if (guest->device.transport != VERBENA_TRANSPORT_IB)
		configure_ethernet(guest);
}

struct verbena_av guest_av(struct guest *to, unsigned int gid_index)
{
	struct verbena_av av = { .hop_limit = 64 };
	struct verbena_cmd cmd = {};

	if (to->device.transport == VERBENA_TRANSPORT_IB) {
		guest_run(to, VERBENA_CMD_QUERY_PORT, 0, &cmd);
		av.dlid = cmd.port.lid;
		return av;
	}
	av.flags = VERBENA_AV_GRH;
	av.sgid_index = gid_index;
	memcpy(av.dgid, to->gids[gid_index], sizeof(av.dgid));
	memcpy(av.dmac, to->device.mac, sizeof(av.dmac));
	return av;
}

bool guest_poll_event(struct guest *guest, unsigned int eq, struct guest_event *event)
{
	const struct verbena_eqe *eqe = verbena_ring_peek(&guest->eqs[eq]);

	if (!eqe)
		return false;
	*event = (struct guest_event){ .event = le32toh(eqe->event), .id = le32toh(eqe->id) };
	verbena_ring_consume(&guest->eqs[eq], 1);
	return true;
}

u32 guest_wait_event(struct guest *guest, enum verbena_event event)
{
	u64 deadline = clock_now() + HARNESS_TIMEOUT;
	struct guest_event next;

	do {
		while (guest_poll_event(guest, 0, &next))
			if (next.event == event)
				return next.id;
	} while (client_wait(&guest->client, deadline));
	harness_fail("guest %u got no event %d", guest->number, event);
}

u64 guest_interrupts(struct guest *guest, unsigned int vector)
{
	eventfd_t count;

	return eventfd_read(guest->irq_fds[vector], &count) ? 0 : count;
}
