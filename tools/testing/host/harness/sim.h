/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The real engine inside the test's own process and thread. It runs only while the
 * test waits for something, and on a clock of its own that jumps over each sleep.
 * So a run repeats exactly, and a timeout of seconds costs nothing.
 */
#ifndef VERBENA_HARNESS_SIM_H
#define VERBENA_HARNESS_SIM_H

#include "fabric/inspect/fault.h"
#include "harness/verbs.h"
#include "vfio/server.h"

#define SIM_MAX_PORTS	16

struct sim_port {
	struct fabric_port fabric_port;
	struct vfio_dev vfio;
	struct vfio_state *state;
	struct guest *guest;		/* or NULL */
	unsigned int number;
	char name[8];			/* "p0", "p1" and so on */
};

struct sim {
	struct loop loop;
	struct fabric fabric;
	u64 now;
	bool asleep;
	u64 last_deadline;
	const struct strict_config *strict;	/* for the ports that are added from now on */
	unsigned int num_ports;
	struct sim_port *ports[SIM_MAX_PORTS];
};

/* One at a time. Until it is destroyed, clock_now() gives its time. */
struct sim *sim_create(void);
void sim_destroy(struct sim *sim);

/* @network is NULL for the default one. */
struct sim_port *sim_add_port(struct sim *sim, enum verbena_transport transport,
			      const char *network);
/* A guest that is connected and has said nothing yet. */
struct guest *sim_connect(struct sim *sim, struct sim_port *port);
/* A guest that is attached and probed. */
struct guest *sim_boot(struct sim *sim, struct sim_port *port);
/* The same, on a new RoCE port. */
struct guest *sim_guest(struct sim *sim);
/* Destroys the guest, and lets the engine notice. Its port stays. */
void sim_kill(struct sim *sim, struct guest *guest);

/* One turn of the scheduler, which takes a microsecond. Returns false once it is idle. */
bool sim_step(struct sim *sim);
/* Runs until the engine sleeps. */
void sim_settle(struct sim *sim);
/* Runs for @duration nanoseconds. */
void sim_run(struct sim *sim, u64 duration);

/* Adds a rule to the guest's port: for any QP and operation, and outwards, unless @spec says. */
struct fault *sim_add_fault(struct guest *guest, struct fault_spec spec);
void sim_clear_faults(struct guest *guest);

#define sim_fault(guest, ...)	sim_add_fault(guest, (struct fault_spec){ .action = __VA_ARGS__ })

static inline struct sim_port *sim_port_of(const struct guest *guest)
{
	return guest->owner;
}

static inline struct device *sim_device(const struct guest *guest)
{
	return &sim_port_of(guest)->fabric_port.port.dev;
}

#endif
