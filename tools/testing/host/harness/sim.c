// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "harness/sim.h"
#include "vfio/state.h"

#define STEP_TIME	NSEC_PER_USEC
#define READING_TIME	50
#define MAX_BUSY_STEPS	10000000

static struct sim *current;

/* The linker sends calls here that go to the functions of these names without a prefix. */
int wrap_clock_gettime(clockid_t clock, struct timespec *time) __asm__("__wrap_clock_gettime");
int real_clock_gettime(clockid_t clock, struct timespec *time) __asm__("__real_clock_gettime");
int wrap_epoll_wait(int fd, struct epoll_event *events, int count,
		    int timeout) __asm__("__wrap_epoll_wait");
int real_epoll_wait(int fd, struct epoll_event *events, int count,
		    int timeout) __asm__("__real_epoll_wait");
int wrap_epoll_pwait2(int fd, struct epoll_event *events, int count, const struct timespec *timeout,
		      const sigset_t *mask) __asm__("__wrap_epoll_pwait2");
int real_epoll_pwait2(int fd, struct epoll_event *events, int count, const struct timespec *timeout,
		      const sigset_t *mask) __asm__("__real_epoll_pwait2");

int wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (!current || clock != CLOCK_MONOTONIC)
		return real_clock_gettime(clock, time);
	/* The engine may wait by watching the clock. */
	current->now += READING_TIME;
	time->tv_sec = (time_t)(current->now / NSEC_PER_SEC);
	time->tv_nsec = (long)(current->now % NSEC_PER_SEC);
	return 0;
}

int wrap_epoll_wait(int fd, struct epoll_event *events, int count, int timeout)
{
	int ready = real_epoll_wait(fd, events, count, current ? 0 : timeout);

	if (current)
		current->asleep = timeout && !ready;
	return ready;
}

int wrap_epoll_pwait2(int fd, struct epoll_event *events, int count, const struct timespec *timeout,
		      const sigset_t *mask)
{
	if (!current)
		return real_epoll_pwait2(fd, events, count, timeout, mask);
	/* A timer that is due by the next reading of the clock runs in this step, which is no sleep. */
	return wrap_epoll_wait(fd, events, count, timeout->tv_sec || timeout->tv_nsec > READING_TIME);
}

struct sim *sim_create(void)
{
	struct sim *sim = must_alloc(sizeof(*sim));

	must(!current);
	current = sim;
	sim->now = NSEC_PER_SEC;
	must(!loop_init(&sim->loop));
	fabric_init(&sim->fabric, &sim->loop);
	return sim;
}

void sim_destroy(struct sim *sim)
{
	for (unsigned int i = 0; i < sim->num_ports; i++) {
		struct sim_port *port = sim->ports[i];

		if (port->guest)
			guest_destroy(port->guest);
		vfio_dev_disconnect(&port->vfio);
		fabric_remove_port(&port->fabric_port);
		munmap(port->state, sizeof(*port->state));
		free(port);
	}
	fabric_destroy(&sim->fabric);
	loop_destroy(&sim->loop);
	free(sim);
	current = NULL;
}

struct sim_port *sim_add_port(struct sim *sim, enum verbena_transport transport,
			      const char *network)
{
	struct sim_port *port = must_alloc(sizeof(*port));
	u8 last = sim->num_ports + 1;
	struct device_config config = {
		.name = port->name,
		.strict = sim->strict,
		.transport = transport,
		.mac = { 0x02, 0, 0, 0, 0, last },
		.guid = { 0, 0, 0, 0xff, 0xfe, 0, 0, last },
	};
	struct error err;

	must(sim->num_ports < SIM_MAX_PORTS);
	port->number = sim->num_ports;
	snprintf(port->name, sizeof(port->name), "p%u", port->number);
	port->state = mmap(NULL, sizeof(*port->state), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	must(port->state != MAP_FAILED);
	vfio_state_init(port->state, -1);
	vfio_dev_init(&port->vfio, port->state, false);
	if (fabric_add_port(&sim->fabric, &port->fabric_port, &port->vfio.frontend, &config,
			    network, &err))
		harness_fail("%s", err.text);
	/* These start at random, and a run has to repeat. */
	port->fabric_port.port.dev.qps.next_id = 0x100 * last;
	port->fabric_port.port.dev.mrs.next_id = 0x1000 * last;
	sim->ports[sim->num_ports++] = port;
	return port;
}

bool sim_step(struct sim *sim)
{
	sim->now += STEP_TIME;
	sim->asleep = false;
	scheduler_run_once(&sim->fabric.scheduler, true);
	return !sim->asleep || timer_armed(&sim->fabric.scheduler.waiter.batch);
}

/* Skips a sleep only once the waiter has seen all that came before it. */
static void pump(void *data, u64 deadline)
{
	struct sim *sim = data;

	if (sim->asleep && deadline == sim->last_deadline) {
		u64 wake = sim->loop.timers ? min(sim->loop.timers->key, deadline) : deadline;

		sim->now = max(sim->now, wake - STEP_TIME);
	}
	sim->last_deadline = deadline;
	sim_step(sim);
}

void sim_settle(struct sim *sim)
{
	for (unsigned int steps = 0; sim_step(sim); steps++)
		if (steps == MAX_BUSY_STEPS)
			harness_fail("the engine never sleeps");
}

void sim_run(struct sim *sim, u64 duration)
{
	u64 deadline = sim->now + duration;

	while (sim->now < deadline)
		pump(sim, deadline);
}

struct guest *sim_connect(struct sim *sim, struct sim_port *port)
{
	int ends[2];

	must(!port->guest);
	must(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends));
	must(!vfio_dev_connect(&port->vfio, ends[0]));
	/* Each guest is a machine of its own, although all are in this process. */
	port->state->client_pid = (pid_t)(1 + port->number);
	port->guest = guest_create(ends[1], port->number);
	port->guest->owner = port;
	port->guest->client.pump = pump;
	port->guest->client.pump_data = sim;
	return port->guest;
}

struct guest *sim_boot(struct sim *sim, struct sim_port *port)
{
	struct guest *guest = sim_connect(sim, port);

	guest_attach(guest);
	guest_probe(guest);
	return guest;
}

struct guest *sim_guest(struct sim *sim)
{
	return sim_boot(sim, sim_add_port(sim, VERBENA_TRANSPORT_ROCE, NULL));
}

void sim_kill(struct sim *sim, struct guest *guest)
{
	struct bus *bus = &sim_device(guest)->bus;

	sim_port_of(guest)->guest = NULL;
	guest_destroy(guest);
	for (unsigned int steps = 0; bus_attached(bus); steps++) {
		must(steps < MAX_BUSY_STEPS);
		sim_step(sim);
	}
}

struct fault *sim_add_fault(struct guest *guest, struct fault_spec spec)
{
	struct fault *fault;
	struct error err;

	spec.qpn = spec.qpn ?: NO_QPN;
	spec.ops = spec.ops ?: ~0U;
	spec.directions = spec.directions ?: DIRECTION_OUT;
	fault = fault_add(&sim_port_of(guest)->fabric_port, &spec, &err);
	if (!fault)
		harness_fail("%s", err.text);
	return fault;
}

void sim_clear_faults(struct guest *guest)
{
	struct fabric_port *port = &sim_port_of(guest)->fabric_port;

	while (!list_empty(&port->faults))
		fault_remove(port, list_first(&port->faults, struct fault, node));
}
