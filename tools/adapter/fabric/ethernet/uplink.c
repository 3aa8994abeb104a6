// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Frames for an uplink gather in a queue, which is written out once in each round of the
 * scheduler. While the queue is above its high-water mark, senders wait. If the peer then
 * stops reading, the senders are released and their frames for this uplink are dropped, as
 * by a switch's pause watchdog, so that their traffic to other places goes on.
 *
 * Ports take their turns in a fixed order, so the first could refill the queue whenever it
 * had room. To be fair, each port may add MAX_EXCESS bytes to a full queue before it waits.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fabric/ethernet/ethernet.h"
#include "fabric/ethernet/train.h"
#include "fabric/ethernet/uplink.h"

#define IN_QUEUE_SIZE		(256U << 10)
#define OUT_QUEUE_SIZE		(2U << 20)
#define HIGH_WATER		(256U << 10)
#define LOW_WATER		(128U << 10)
#define MAX_EXCESS		(64U << 10)
#define STALL_TIME		(500 * NSEC_PER_MSEC)
#define RETRY_TIME		(200 * NSEC_PER_MSEC)
#define CHECK_TIME		NSEC_PER_SEC

/*
 * The most that one transmission adds: a whole segment of the smallest packets. A frame
 * queue guarantees room only up to half of its size.
 */
#define LARGEST_ADDITION	(QUANTUM / 256 * (FRAME_PREFIX + 256 + WIRE_MAX_OVERHEAD))
static_assert(HIGH_WATER + LARGEST_ADDITION <= OUT_QUEUE_SIZE / 2);

static struct loop *loop_of(const struct uplink *uplink)
{
	return uplink->network->fabric->loop;
}

static void resume_senders(struct uplink *uplink)
{
	struct fabric_port *port;

	timer_cancel(loop_of(uplink), &uplink->stall_timer);
	if (!uplink->congested)
		return;
	uplink->congested = false;
	list_for_each_entry(port, &uplink->network->ports, network_node) {
		port->excess_bytes[uplink->number] = 0;
		port_resume(&port->port);
	}
}

u8 uplink_group_of(const struct uplink *uplink, const u8 *mac)
{
	const struct partition *partition = &uplink->network->fabric->partition;

	for (unsigned int i = 0; i < partition->num_macs; i++)
		if (!memcmp(partition->macs[i].mac, mac, ETH_ALEN))
			return partition->macs[i].group;
	return uplink->group;
}

bool uplink_must_wait(struct uplink *uplink, struct fabric_port *from, size_t length)
{
	size_t queued = frame_queue_used(&uplink->out);
	u32 *excess = &from->excess_bytes[uplink->number];

	if (queued < HIGH_WATER || uplink->stalled)
		return false;
	if (!uplink->congested)
		timer_arm(loop_of(uplink), &uplink->stall_timer, STALL_TIME);
	uplink->congested = true;
	if (*excess >= MAX_EXCESS ||
	    !frame_queue_grow(&uplink->out, 2 * (queued + (size_t)LARGEST_ADDITION)))
		return true;
	*excess += length + WIRE_MAX_OVERHEAD;
	return false;
}

static void disconnect(struct uplink *uplink)
{
	loop_unwatch(loop_of(uplink), &uplink->watch);
	timer_cancel(loop_of(uplink), &uplink->flush_timer);
	if (uplink->connected && !uplink->medium->keeps_fd) {
		close(uplink->fd);
		uplink->fd = -1;
	}
	uplink->connected = false;
	uplink->stalled = false;
	frame_queue_clear(&uplink->in);
	frame_queue_clear(&uplink->out);
	mac_forget(uplink->network, (struct location){ .uplink = uplink });
	resume_senders(uplink);
}

void uplink_lost(struct uplink *uplink)
{
	log_warn("uplink %s is down: %s", uplink->config.name, uplink->failure.text);
	disconnect(uplink);
	timer_arm(loop_of(uplink), &uplink->check_timer, RETRY_TIME);
}

static void flush(struct uplink *uplink)
{
	size_t before = frame_queue_used(&uplink->out), after;

	if (before && uplink->medium->send(uplink)) {
		uplink_lost(uplink);
		return;
	}
	after = frame_queue_used(&uplink->out);
	if (after <= LOW_WATER) {
		uplink->stalled = false;
		resume_senders(uplink);
	} else if (after < before && uplink->congested) {
		timer_arm(loop_of(uplink), &uplink->stall_timer, STALL_TIME);
	}
	loop_modify(loop_of(uplink), &uplink->watch, EPOLLIN | (after ? EPOLLOUT : 0));
}

static void flush_due(struct timer *timer)
{
	flush(container_of(timer, struct uplink, flush_timer));
}

static void stall_found(struct timer *timer)
{
	struct uplink *uplink = container_of(timer, struct uplink, stall_timer);

	uplink->stalled = true;
	resume_senders(uplink);
}

static void check_due(struct timer *timer)
{
	struct uplink *uplink = container_of(timer, struct uplink, check_timer);

	uplink->medium->check(uplink);
	timer_arm(loop_of(uplink), timer, uplink->connected ? CHECK_TIME : RETRY_TIME);
}

static void uplink_ready(struct watch *watch, u32 events)
{
	struct uplink *uplink = container_of(watch, struct uplink, watch);

	if ((events & ~EPOLLOUT) && uplink->medium->receive(uplink))
		uplink_lost(uplink);
	else if (events & EPOLLOUT)
		flush(uplink);
}

void uplink_connected(struct uplink *uplink)
{
	int ret = loop_watch(loop_of(uplink), &uplink->watch, uplink->fd, EPOLLIN, uplink_ready);

	uplink->connected = true;
	if (ret) {
		error_set(&uplink->failure, "%s", strerror(-ret));
		uplink_lost(uplink);
	} else {
		log_info("uplink %s is up", uplink->config.name);
	}
}

static enum reason refuse(struct uplink *uplink, enum reason reason)
{
	stats_failure(&uplink->stats, "frame", OUTCOME_DROPPED, reason, NO_QPN);
	return reason;
}

static u8 *reserve(struct uplink *uplink, size_t length)
{
	return uplink->stalled ? NULL : frame_queue_reserve(&uplink->out, length);
}

static enum reason commit(struct uplink *uplink, const u8 *frame, size_t length)
{
	if (frame_payload_length(frame, length) > uplink->mtu)
		return refuse(uplink, REASON_DROP_TOO_LONG);
	/* A queue that is not empty already waits for the timer or for the descriptor. */
	if (!frame_queue_used(&uplink->out))
		timer_arm(loop_of(uplink), &uplink->flush_timer, 0);
	frame_queue_commit(&uplink->out, length);
	uplink->stats.counters[VERBENA_CNT_TX_FRAMES]++;
	uplink->stats.counters[VERBENA_CNT_TX_BYTES] += length;
	return REASON_NONE;
}

enum reason uplink_send_frame(struct uplink *uplink, const u8 *frame, size_t length)
{
	u8 *room = reserve(uplink, length);

	if (!room)
		return refuse(uplink, REASON_DROP_CONGESTION);
	memcpy(room, frame, length);
	return commit(uplink, room, length);
}

enum reason uplink_send_segment(struct uplink *uplink, struct segment *seg)
{
	for (u32 i = 0; i < seg->packets;) {
		u32 followers = train_followers(seg, i);
		u8 *room = reserve(uplink, (size_t)(1 + followers) *
					   (segment_packet_length(seg) + WIRE_MAX_OVERHEAD));
		struct segment packet;
		size_t length;

		if (!room)
			return refuse(uplink, REASON_DROP_CONGESTION);
		wire_slice(seg, i, &packet);
		length = roce_encode(&packet, room);
		if (!length || (followers && !train_encode(&packet, room, length, followers))) {
			seg->payload.faulted = true;
			break;
		}
		for (u32 end = i + 1 + followers; i < end; i++, room += FRAME_PREFIX + length) {
			enum reason reason = commit(uplink, room, length);

			if (reason)
				return reason;
		}
	}
	return REASON_NONE;
}

bool uplink_problem(struct uplink *uplink, struct error *problem)
{
	struct fabric_port *port, *widest = NULL;
	u32 needed = 0;

	uplink->medium->check(uplink);
	list_for_each_entry(port, &uplink->network->ports, network_node) {
		const struct ethernet_config *ethernet = &port->port.dev.ethernet;

		if (port->ethernet && ethernet->up && ethernet->mtu > needed) {
			needed = ethernet->mtu;
			widest = port;
		}
	}

	if (!uplink->connected)
		*problem = uplink->failure;
	else if (uplink->stalled)
		error_set(problem, "the peer has stopped reading");
	else if (widest && needed > uplink->mtu)
		error_set(problem, "its MTU of %u is too small for port %s, which has %u: raise the one or lower the other",
			  uplink->mtu, fabric_port_name(widest), needed);
	else
		return false;
	return true;
}

struct uplink *uplink_add(struct fabric *fabric, const struct uplink_config *config,
			  struct error *err)
{
	unsigned int number = 0;
	struct network *network;
	struct uplink *uplink;

	list_for_each_entry(uplink, &fabric->uplinks, node) {
		number = uplink->number + 1;
		if (!strcmp(uplink->config.name, config->name)) {
			error_set(err, "uplink %s is given twice", config->name);
			return NULL;
		}
	}
	assert(number < MAX_UPLINKS);
	network = network_get(fabric, config->network, err);
	if (!network)
		return NULL;
	uplink = addresses_prepare(network) ? malloc(sizeof(*uplink)) : NULL;
	if (!uplink) {
		error_set_errno(err, "cannot add uplink %s", config->name);
		network_put(network);
		return NULL;
	}
	*uplink = (struct uplink){
		.config = *config,
		.network = network,
		.number = number,
		.mtu = config->mtu ?: VERBENA_MAX_ETH_MTU,
		.medium = config->kind == UPLINK_TAP ? &tap_medium : &stream_medium,
		.fd = -1,
		.listen_fd = -1,
		.query_fd = -1,
	};
	timer_init(&uplink->check_timer, check_due);
	timer_init(&uplink->flush_timer, flush_due);
	timer_init(&uplink->stall_timer, stall_found);
	list_add_tail(&uplink->node, &fabric->uplinks);
	list_add_tail(&uplink->network_node, &network->uplinks);

	if (!frame_queue_init(&uplink->in, IN_QUEUE_SIZE) ||
	    !frame_queue_init(&uplink->out, OUT_QUEUE_SIZE)) {
		error_set_errno(err, "cannot add uplink %s", config->name);
		goto err_remove;
	}
	if (uplink->medium->open(uplink, err))
		goto err_remove;
	check_due(&uplink->check_timer);
	return uplink;

err_remove:
	uplink_remove(uplink);
	return NULL;
}

void uplink_remove(struct uplink *uplink)
{
	disconnect(uplink);
	timer_cancel(loop_of(uplink), &uplink->check_timer);
	listener_stop(&uplink->listener);
	if (uplink->fd >= 0)
		close(uplink->fd);
	if (uplink->listen_fd >= 0)
		close(uplink->listen_fd);
	if (uplink->query_fd >= 0)
		close(uplink->query_fd);
	frame_queue_destroy(&uplink->in);
	frame_queue_destroy(&uplink->out);
	list_del(&uplink->node);
	list_del(&uplink->network_node);
	network_put(uplink->network);
	free(uplink);
}

void uplink_remove_all(struct fabric *fabric)
{
	struct uplink *uplink, *next;

	list_for_each_entry_safe(uplink, next, &fabric->uplinks, node)
		uplink_remove(uplink);
}
