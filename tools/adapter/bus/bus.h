/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * All that a device knows of the machine that it is plugged into: memory, registers,
 * doorbells and interrupts. A front end, such as vfio/, carries these to a driver.
 */
#ifndef VERBENA_BUS_BUS_H
#define VERBENA_BUS_BUS_H

#include "base/loop.h"
#include "bus/dma.h"

struct bus;
struct bus_frontend;

/*
 * What a front end calls in the device, from the event loop. The driver is answered
 * only after the call returns. Registers are those of enum verbena_reg.
 */
struct bus_device_ops {
	/*
	 * Has no side effect. A value changes only during one of the other calls, or
	 * just before interrupt 0, so a front end may keep copies in shared memory.
	 */
	u32 (*read_register)(struct bus *bus, u32 offset);
	void (*write_register)(struct bus *bus, u32 offset, u32 value);
	/* The front end vouches for @context; @qpn is whatever that context wrote. */
	void (*doorbell)(struct bus *bus, u32 context, u32 qpn);
	/* A driver has come or gone, or the bus was reset. No DMA follows the return. */
	void (*reset)(struct bus *bus);
	/* bus_dma_enabled() has changed. */
	void (*dma_changed)(struct bus *bus);
	/* The front end cannot go on, for bus->failure. Stop until the next reset. */
	void (*fail)(struct bus *bus);
};

/* What a device calls in its front end. All but the last are required. */
struct bus_frontend_ops {
	/*
	 * Sets up bus->dma and begins to serve, but calls nothing in the device yet.
	 * Returns 0 or a negative errno.
	 */
	int (*start)(struct bus_frontend *frontend, struct bus *bus);
	/* Undoes start(), without calling the device. A driver stays for the next engine. */
	void (*stop)(struct bus_frontend *frontend);
	/* Whether a driver is there. Straight after start(), it is an earlier engine's. */
	bool (*attached)(const struct bus_frontend *frontend);
	/* The same for all devices of one machine. 0 if no driver is there, or it is unknown. */
	u64 (*machine)(const struct bus_frontend *frontend);
	/* Whether the device may touch memory: on PCI, whether it is a bus master. */
	bool (*dma_enabled)(const struct bus_frontend *frontend);
	/* Never blocks. A vector that the driver has not set up is ignored. */
	void (*interrupt)(struct bus_frontend *frontend, unsigned int vector);
	/* Writeback or swap may soon depend on DMA, which must then need no memory. */
	void (*expect_storage)(struct bus_frontend *frontend);
};

/* Each front end embeds this in its own structure. */
struct bus_frontend {
	const struct bus_frontend_ops *ops;
};

/* Embedded in the device, so that translating an address follows no extra pointer. */
struct bus {
	struct dma_map dma;	/* the front end fills it, and the device reads through it */
	const char *failure;	/* the latest trouble with the attached driver, or NULL */
	/*
	 * DMA has stopped, but the device is still freeing what a reset left, a batch in
	 * each round of the event loop. The front end holds the driver's requests meanwhile.
	 */
	bool resetting;

	/* The device sets the rest before bus_start(). */
	struct bus_frontend *frontend;
	const struct bus_device_ops *device_ops;
	struct loop *loop;
	const char *name;	/* for the log */
	bool ethernet;		/* or else InfiniBand, for a bus that has device classes */
};

static inline int bus_start(struct bus *bus)
{
	return bus->frontend->ops->start(bus->frontend, bus);
}

static inline void bus_stop(struct bus *bus)
{
	bus->frontend->ops->stop(bus->frontend);
}

static inline bool bus_attached(const struct bus *bus)
{
	return bus->frontend->ops->attached(bus->frontend);
}

static inline u64 bus_machine(const struct bus *bus)
{
	return bus->frontend->ops->machine(bus->frontend);
}

static inline bool bus_dma_enabled(const struct bus *bus)
{
	return bus->frontend->ops->dma_enabled(bus->frontend);
}

static inline void bus_interrupt(struct bus *bus, unsigned int vector)
{
	bus->frontend->ops->interrupt(bus->frontend, vector);
}

static inline void bus_expect_storage(struct bus *bus)
{
	if (bus->frontend->ops->expect_storage)
		bus->frontend->ops->expect_storage(bus->frontend);
}

#endif
