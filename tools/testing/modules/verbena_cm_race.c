// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Threads that connect to the node's own address and disturb each attempt at a
 * random moment, until the module is unloaded. The test removes the device
 * meanwhile. A round that breaks a promise of the API is a WARNING.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kthread.h>
#include <linux/prandom.h>

#include "cm_side.h"

#define THREADS	4

static char *address;
static unsigned int seed = 1, rounds, established, removed;
static DEFINE_SPINLOCK(counts_lock);	/* protects the three counts */

module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "This node's IP address on the device");
module_param(seed, uint, 0444);
MODULE_PARM_DESC(seed, "Seed for the choice of disturbance and moment");
module_param(rounds, uint, 0444);
MODULE_PARM_DESC(rounds, "Rounds finished");
module_param(established, uint, 0444);
MODULE_PARM_DESC(established, "Rounds that got as far as a connection");
module_param(removed, uint, 0444);
MODULE_PARM_DESC(removed, "Rounds that device removal ended");

enum disturbance {
	CLIENT_ABRUPT,
	CLIENT_GRACEFUL,
	SERVER_ABRUPT,
	BOTH_GRACEFUL,
	LISTENER_REMOVAL,
	DISTURBANCES
};

static struct racer {
	struct task_struct *thread;
	struct rnd_state random;
	/* Tracks how long connecting takes, so that disturbances come both before and after. */
	unsigned int window_us;
	struct side client, server;
	struct verbena_listener *listener;
} racers[THREADS];

static struct sockaddr_storage addr;

static u32 pick(struct racer *racer, u32 limit)
{
	return prandom_u32_state(&racer->random) % limit;
}

static void remove_listener(struct racer *racer)
{
	if (racer->listener)
		verbena_listener_destroy(racer->listener);
	racer->listener = NULL;
}

static void disturb(struct racer *racer)
{
	struct verbena_ep *client = racer->client.ep, *server = READ_ONCE(racer->server.ep);

	if (verbena_ep_get_state(client) == VERBENA_EP_CONNECTING) {
		racer->window_us = min(racer->window_us * 9 / 8, USEC_PER_SEC);
	} else if (side_has_prepared(&racer->client)) {
		racer->window_us = max(racer->window_us * 7 / 8, 100);
		side_send(&racer->client);
	}

	switch (pick(racer, DISTURBANCES)) {
	case CLIENT_ABRUPT:
		verbena_ep_disconnect(client, VERBENA_EP_ABRUPT);
		break;
	case SERVER_ABRUPT:
		if (server)
			verbena_ep_disconnect(server, VERBENA_EP_ABRUPT);
		break;
	case BOTH_GRACEFUL:
		if (server)
			verbena_ep_disconnect(server, VERBENA_EP_GRACEFUL);
		fallthrough;
	case CLIENT_GRACEFUL:
		verbena_ep_disconnect(client, VERBENA_EP_GRACEFUL);
		break;
	case LISTENER_REMOVAL:
		remove_listener(racer);
		break;
	}
}

static void check_side(struct side *side, int final_callbacks)
{
	WARN(side->closed != final_callbacks, "%d final callbacks\n", side->closed);
	WARN(side->prepared > 1 || side->established > side->prepared || side->out_of_order,
	     "callbacks out of order\n");
	WARN(side->completed_at_close != atomic_read(&side->posted), "%d of %d completed\n",
	     side->completed_at_close, atomic_read(&side->posted));
}

static void run_round(struct racer *racer)
{
	struct side *client = &racer->client, *server = &racer->server;
	struct verbena_listener_attr attr = {
		.net = &init_net, .addr = (struct sockaddr *)&addr, .ep_ops = &side_ops,
		.context = server,
	};
	int requests;

	side_init(client, false);
	side_init(server, true);
	server->answer = pick(racer, 8) ? SIDE_ACCEPT : SIDE_REJECT;

	/* This fails while the device is away. */
	racer->listener = verbena_listener_create(&attr);
	if (IS_ERR(racer->listener)) {
		msleep(20);
		return;
	}

	if (!WARN_ON(side_connect(client, &init_net, NULL,
				  verbena_listener_addr(racer->listener)))) {
		fsleep(pick(racer, racer->window_us) + 1);
		disturb(racer);
		fsleep(pick(racer, racer->window_us / 2) + 1);
	}

	remove_listener(racer);
	requests = !!server->ep;
	side_destroy(pick(racer, 2) ? client : server);
	side_destroy(server);
	side_destroy(client);
	check_side(client, 1);
	check_side(server, requests);

	/* The port is still coming up. Such rounds fail at once, and would swamp the count. */
	if (client->outcome.cause == VERBENA_EP_UNREACHABLE) {
		msleep(20);
		return;
	}

	spin_lock(&counts_lock);
	rounds++;
	established += client->established;
	removed += client->outcome.cause == VERBENA_EP_DEVICE_REMOVED ||
		   server->outcome.cause == VERBENA_EP_DEVICE_REMOVED;
	spin_unlock(&counts_lock);
}

static int race(void *racer)
{
	while (!kthread_should_stop())
		run_round(racer);
	return 0;
}

static void race_stop(void)
{
	for (int i = 0; i < THREADS && !IS_ERR_OR_NULL(racers[i].thread); i++)
		kthread_stop(racers[i].thread);
	verbena_cm_barrier();
}

static int __init race_init(void)
{
	if (!address || inet_pton_with_scope(&init_net, AF_UNSPEC, address, "0", &addr))
		return -EINVAL;

	for (int i = 0; i < THREADS; i++) {
		struct racer *racer = &racers[i];

		prandom_seed_state(&racer->random, (u64)seed * THREADS + i);
		racer->window_us = 10 * USEC_PER_MSEC;
		racer->thread = kthread_run(race, racer, "cm_race/%d", i);
		if (IS_ERR(racer->thread)) {
			race_stop();
			return PTR_ERR(racer->thread);
		}
	}
	return 0;
}

module_init(race_init);
module_exit(race_stop);

MODULE_DESCRIPTION("Races verbena_cm's endpoints against cancel, disconnect and removal");
MODULE_LICENSE("Dual BSD/GPL");
