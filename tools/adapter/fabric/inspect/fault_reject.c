// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Rejects RoCE and InfiniBand connections by answering for the other side: a
 * request, or the reply to one, is taken off the wire and a REJ is forged.
 */
#include <string.h>

#include "fabric/inspect/capture.h"
#include "fabric/inspect/cm_mad.h"
#include "fabric/inspect/inspect.h"

static bool read_cm_mad(struct segment *seg, struct cm_mad *mad)
{
	return seg->service == SERVICE_UD && seg->dest_qpn == VERBENA_QPN_GSI &&
	       seg->length == sizeof(*mad) && cursor_read(&seg->payload, mad, sizeof(*mad)) &&
	       mad->class == CM_CLASS;
}

/* The REJ that the receiver of @mad would answer with. */
static struct cm_mad make_reject(const struct cm_mad *mad, const struct rejection *rejection)
{
	struct cm_mad reject = {};

	memcpy(&reject, mad, offsetof(struct cm_mad, attribute));
	reject.attribute = htobe16(CM_REJ);
	memcpy(reject.remote_id, mad->local_id, sizeof(reject.remote_id));
	if (mad->attribute == htobe16(CM_REP)) {
		memcpy(reject.local_id, mad->remote_id, sizeof(reject.local_id));
		reject.rej.message = 1 << 6;
	}
	reject.rej.reason = htobe16(rejection->reason);
	memcpy(reject.rej.private_data, rejection->private_data, rejection->length);
	return reject;
}

/* Sends from a timer with no delay, since the port may be in the middle of transmitting. */
static void send_mad(struct fabric_port *port, enum direction direction, struct segment seg,
		     const struct cm_mad *mad)
{
	seg.payload = cursor_of_bytes(mad);
	if (direction == DIRECTION_IN)
		capture_segment(port, &seg);
	hold_packet(port, direction, &seg, 0);
}

static void answer(struct fabric_port *port, enum direction direction, struct segment *seg,
		   const struct cm_mad *mad)
{
	const struct route *forth = seg->route;
	struct segment reply = *seg;
	struct route back = *forth;

	memcpy(back.sgid, forth->dgid, sizeof(back.sgid));
	memcpy(back.dgid, forth->sgid, sizeof(back.dgid));
	memcpy(back.smac, forth->dmac, sizeof(back.smac));
	memcpy(back.dmac, forth->smac, sizeof(back.dmac));
	back.slid = forth->dlid;
	back.dlid = forth->slid;
	back.cached_generation = 0;
	reply.route = &back;
	reply.src_qpn = VERBENA_QPN_GSI;

	/* The request never reaches the wire, but a capture should show it beside its reject. */
	if (direction == DIRECTION_OUT)
		capture_segment(port, seg);
	send_mad(port, direction == DIRECTION_OUT ? DIRECTION_IN : DIRECTION_OUT, reply, mad);
}

static bool reject_request(struct fabric_port *port, struct fault *fault,
			   enum direction direction, struct segment *seg, const struct cm_mad *req)
{
	const struct rejection *rejection = &fault->spec.rejection;
	struct pending_reject *pending;
	struct cm_mad reject;

	/* A port's request to itself was counted as it left. */
	if (port->forwarding || !fault_strikes(fault, NO_QPN, SEG_SEND, peer_of(seg, direction)))
		return false;

	/* A timeout names the request's sender, so only a listener can match it. */
	if (rejection->at_listener || rejection->reason == CM_REASON_TIMEOUT) {
		pending = &fault->pending[fault->strikes % FAULT_PENDING_REJECTS];
		pending->waiting = true;
		memcpy(pending->comm_id, req->local_id, sizeof(pending->comm_id));
		memcpy(pending->guid, req->req.guid, sizeof(pending->guid));
		return false;
	}
	reject = make_reject(req, rejection);
	answer(port, direction, seg, &reject);
	return true;
}

static struct pending_reject *find_pending(struct fault *fault, const u8 *comm_id)
{
	for (size_t i = 0; i < ARRAY_SIZE(fault->pending); i++) {
		struct pending_reject *pending = &fault->pending[i];

		if (pending->waiting &&
		    !memcmp(pending->comm_id, comm_id, sizeof(pending->comm_id)))
			return pending;
	}
	return NULL;
}

static bool reject_reply(struct fabric_port *port, struct fault *fault, enum direction direction,
			 struct segment *seg, const struct cm_mad *rep)
{
	struct pending_reject *pending = find_pending(fault, rep->remote_id);
	struct cm_mad to_listener, to_connector;

	if (!pending)
		return false;
	pending->waiting = false;
	to_listener = make_reject(rep, &fault->spec.rejection);

	/* The connecting side is told too, or it would repeat its request. */
	to_connector = to_listener;
	to_connector.rej.message = 0;
	memcpy(to_connector.local_id, rep->local_id, sizeof(rep->local_id));
	memcpy(to_connector.remote_id, rep->remote_id, sizeof(rep->remote_id));

	if (fault->spec.rejection.reason == CM_REASON_TIMEOUT) {
		to_listener.rej.info_length = sizeof(pending->guid) << 1;
		memcpy(to_listener.rej.info, pending->guid, sizeof(pending->guid));
		to_connector.rej.reason = htobe16(CM_REASON_CONSUMER);
	}
	answer(port, direction, seg, &to_listener);
	send_mad(port, direction, *seg, &to_connector);
	return true;
}

bool fault_reject_packet(struct fabric_port *port, struct fault *fault, enum direction direction,
			 struct segment *seg)
{
	struct cm_mad mad = {};

	if (!read_cm_mad(seg, &mad))
		return false;
	if (mad.attribute == htobe16(CM_REQ))
		return reject_request(port, fault, direction, seg, &mad);
	return mad.attribute == htobe16(CM_REP) && reject_reply(port, fault, direction, seg, &mad);
}
