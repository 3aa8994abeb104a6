/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A guest without a VM: RAM in a memfd, interrupts on eventfds, and a driver's
 * part of the device ABI. It owns all that is made on it, and guest_destroy()
 * frees the lot. A function with no way to report an error calls harness_fail().
 */
#ifndef VERBENA_HARNESS_GUEST_H
#define VERBENA_HARNESS_GUEST_H

#include <rdma/verbena_counters.h>
#include <rdma/verbena_ring_cq.h>

#include "base/list.h"
#include "harness/client.h"

#define GUEST_PAGE		4096U
#define GUEST_RAM_BUS		(4ULL << 30)
/* The file is sparse, and no address in it is given out twice. */
#ifndef GUEST_RAM_SIZE
#define GUEST_RAM_SIZE		(16ULL << 30)
#endif
/* Regions with a DMA mapping of their own are this far above their place in RAM. */
#define GUEST_IOMMU_OFFSET	(1ULL << 40)
#define GUEST_VECTORS		4
#define GUEST_EQ_ENTRIES	256
#define GUEST_ETH_MTU		9000

/* The GIDs of an Ethernet guest numbered N: 10.0.0.N+1 and fd00::N+1. */
enum {
	GUEST_GID_IPV4,
	GUEST_GID_IPV6,
};

struct guest_object {
	struct list node;
	void (*release)(struct guest_object *object);
};

enum region_layout {
	REGION_SCATTERED,	/* short runs of pages, out of order, with gaps between */
	REGION_PAGED,		/* a page tree of consecutive pages */
	REGION_FLAT,		/* no tree */
};

struct region_spec {
	u64 length;
	u32 offset;		/* into the first page */
	u8 page_shift;		/* 12 unless set */
	u8 levels;		/* as few as keep the root in one page, unless set */
	enum region_layout layout;
	bool own_mapping;	/* as behind an IOMMU, so that region_unmap() works */
};

/* Zeroed memory that is contiguous at @data, and described to the adapter by @buf. */
struct region {
	struct guest_object object;
	struct guest *guest;
	u8 *data;
	u64 length;
	struct verbena_hw_buf buf;
	__le64 *leaves;		/* the lowest level of the tree */

	u8 *ram;		/* where the pages lie, gaps included */
	u64 ram_size;
	u8 *view;		/* of a scattered region */
	u64 view_size;
};

struct guest_event {
	enum verbena_event event;
	u32 id;
};

struct guest {
	struct client client;
	unsigned int number;
	int ram_fd;
	u8 *ram;
	u64 ram_used;
	int irq_fds[GUEST_VECTORS];
	enum region_layout ring_layout;	/* these two are for the rings yet to be made */
	bool rings_own_mapping;
	struct list objects;
	u32 next_cookie;
	u32 dead;		/* for the ring code; nothing here sets it */
	u64 doorbells;		/* rung so far */
	u64 command_doorbells;

	struct verbena_cmd *commands;
	u32 command_index;
	struct verbena_cmd_device device;
	struct verbena_ring eqs[GUEST_VECTORS];	/* number N interrupts on vector N */
	u8 gids[2][16];
	void *owner;		/* in a simulation, its struct sim_port */
};

/* Takes over @fd, which is connected to a port. Set client.pump next, if need be. */
struct guest *guest_create(int fd, unsigned int number);
/* Closes the connection without a word, as a killed QEMU does. */
void guest_destroy(struct guest *guest);

/* QEMU's part: the version, RAM and interrupts. */
void guest_attach(struct guest *guest);
/* The driver's part: Bus Master, reset, command ring, EQs and addresses. May be repeated. */
void guest_probe(struct guest *guest);

/* Zeroed, and contiguous on the bus. */
void *guest_alloc(struct guest *guest, u64 size, u64 align);
struct region *region_create(struct guest *guest, const struct region_spec *spec);
void region_destroy(struct region *region);
void region_unmap(struct region *region);
/* Whether the pages between a scattered region's own are still all zero. */
bool region_gaps_untouched(const struct region *region);
/* Makes a ring, describes it in @hw and returns its memory. */
struct region *region_for_ring(struct guest *guest, struct verbena_ring_shape shape,
			       struct verbena_hw_ring *hw);

void guest_adopt(struct guest *guest, struct guest_object *object,
		 void (*release)(struct guest_object *object));

static inline u64 guest_bus(const struct guest *guest, const void *ram)
{
	return GUEST_RAM_BUS + ((const u8 *)ram - guest->ram);
}

static inline void guest_release(struct guest_object *object)
{
	list_del(&object->node);
	object->release(object);
}

u32 guest_read(struct guest *guest, enum verbena_reg reg);
void guest_write(struct guest *guest, enum verbena_reg reg, u32 value);
void guest_set_bus_master(struct guest *guest, bool enabled);
void guest_doorbell(struct guest *guest, u32 context, u32 qpn);

/*
 * Runs @cmd, of which only the body need be filled in, and leaves the answer there.
 * Returns an enum verbena_cmd_status, or -1 if the adapter did not run it.
 */
int guest_try(struct guest *guest, u16 op, u32 id, struct verbena_cmd *cmd);
/* The same, but it must succeed. Returns the answer's @id. @cmd may be NULL in both. */
u32 guest_run(struct guest *guest, u16 op, u32 id, struct verbena_cmd *cmd);

u64 guest_counter(struct guest *guest, enum verbena_counter counter);
/* With the guest's own MAC. Both return the command's status. */
int guest_set_ethernet(struct guest *guest, u16 mtu, u8 flags);
int guest_set_gid(struct guest *guest, u32 index, const u8 *gid, u16 vlan);
/* The way to @to: by its GID of that index on Ethernet, by its LID on InfiniBand. */
struct verbena_av guest_av(struct guest *to, unsigned int gid_index);

/* Takes the next event, if one is there. EQs are armed only by verbena_ring_arm(). */
bool guest_poll_event(struct guest *guest, unsigned int eq, struct guest_event *event);
/* Skips other events of EQ 0 until @event comes, and returns its @id. */
u32 guest_wait_event(struct guest *guest, enum verbena_event event);
/* How often @vector was raised since the last call. */
u64 guest_interrupts(struct guest *guest, unsigned int vector);

#endif
