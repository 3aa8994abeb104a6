/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connection-manager helpers for kernel consumers, on any RDMA device. */
#ifndef VERBENA_CM_H
#define VERBENA_CM_H

#include <linux/limits.h>
#include <rdma/rdma_cm.h>
#include <rdma/verbena_reject.h>

/**
 * enum verbena_cm_transport - the kind of port that a connection uses
 * @VERBENA_CM_NO_DEVICE: the address has not been resolved to a port
 * @VERBENA_CM_IB: InfiniBand
 * @VERBENA_CM_ROCE: RoCE, either version
 * @VERBENA_CM_IWARP: iWARP
 */
enum verbena_cm_transport {
	VERBENA_CM_NO_DEVICE,
	VERBENA_CM_IB,
	VERBENA_CM_ROCE,
	VERBENA_CM_IWARP,
};

/**
 * enum verbena_cm_protocol - whose format a reject's private data is in
 * @VERBENA_CM_OPAQUE: the consumer's own; it is shown in hexadecimal
 * @VERBENA_CM_NVME: NVMe over Fabrics
 * @VERBENA_CM_SRP: SCSI RDMA Protocol
 * @VERBENA_CM_RTRS: the RDMA transport under RNBD
 * @VERBENA_CM_RDS: Reliable Datagram Sockets
 */
enum verbena_cm_protocol {
	VERBENA_CM_OPAQUE,
	VERBENA_CM_NVME,
	VERBENA_CM_SRP,
	VERBENA_CM_RTRS,
	VERBENA_CM_RDS,
};

/**
 * struct verbena_cm_data - private data from the peer
 * @len: its length. InfiniBand and RoCE pad it with zeros to the size of the
 *	message's field, so there the length says nothing of what was sent.
 * @bytes: the data, followed by zeros
 */
struct verbena_cm_data {
	u8 len;
	u8 bytes[U8_MAX] __aligned(8);
};

/**
 * struct verbena_reject - a failed connection attempt, taken apart
 * @event: the event that reported it
 * @transport: the port's transport
 * @reason: the event's status, unchanged
 * @row: what @reason means; never NULL
 * @error: the negative errno to return. It is @row's, unless the peer's
 *	protocol gave a more exact one.
 * @retry: whether the same request can succeed later, likewise
 * @protocol_status: the status in the private data, or 0 if there is none
 * @protocol_msg: static text for @protocol_status, or NULL
 * @data: the private data
 * @line: all of this as one line for the log, without a newline
 */
struct verbena_reject {
	enum rdma_cm_event_type event;
	enum verbena_cm_transport transport;
	int reason;
	const struct verbena_reject_reason *row;
	int error;
	bool retry;
	int protocol_status;
	const char *protocol_msg;
	struct verbena_cm_data data;
	char line[384];
};

/**
 * verbena_ibcm_reject_msg() - name an InfiniBand or RoCE reject reason
 * @reason: any value
 *
 * Context: Any context.
 * Return: Static text, never NULL.
 */
const char *verbena_ibcm_reject_msg(int reason);

/**
 * verbena_iwcm_reject_msg() - name an iWARP reject reason
 * @reason: any value; real ones are negative errnos
 *
 * Context: Any context.
 * Return: Static text, never NULL.
 */
const char *verbena_iwcm_reject_msg(int reason);

/**
 * verbena_rdma_reject_msg() - name a reject reason, by the port's transport
 * @id: the ID that got the event. If it has no device, the sign of @reason
 *	picks the table.
 * @reason: the event's status
 *
 * Context: Any context.
 * Return: Static text, never NULL.
 */
const char *verbena_rdma_reject_msg(struct rdma_cm_id *id, int reason);

/**
 * verbena_reject_lookup() - find a reject reason's whole row
 * @transport: picks the table
 * @reason: any value
 *
 * Context: Any context.
 * Return: A static row, never NULL. For a reason that is not in the table, the
 * row says so and its own reason is 0.
 */
const struct verbena_reject_reason *verbena_reject_lookup(enum verbena_cm_transport transport,
							  int reason);

/**
 * verbena_reject_decode() - explain an event that ended a connection attempt
 * @reject: filled in; it keeps no pointer to @id or @event
 * @id: the ID that got the event
 * @event: a REJECTED, UNREACHABLE, CONNECT_ERROR, ADDR_ERROR or ROUTE_ERROR
 * @protocol: how to read the private data, which may be short, padded or absent
 *
 * Context: Any context.
 * Return: 0, or -EINVAL with @reject untouched for any other event.
 */
int verbena_reject_decode(struct verbena_reject *reject, struct rdma_cm_id *id,
			  const struct rdma_cm_event *event, enum verbena_cm_protocol protocol);

struct verbena_ep;
struct verbena_listener;

/**
 * enum verbena_ep_state - where an endpoint is in its life
 * @VERBENA_EP_IDLE: new or reinitialised
 * @VERBENA_EP_CONNECTING: finding the peer, or waiting for its answer
 * @VERBENA_EP_REQUESTED: made by a listener, and not yet accepted or rejected
 * @VERBENA_EP_ACCEPTING: accepted, and waiting for the peer to confirm
 * @VERBENA_EP_CONNECTED: established
 * @VERBENA_EP_DISCONNECTING: letting posted sends finish, then telling the peer
 * @VERBENA_EP_CLOSING: the outcome is known, and the QP is being drained
 * @VERBENA_EP_CLOSED: the QP is gone, and the final callback has begun
 */
enum verbena_ep_state {
	VERBENA_EP_IDLE,
	VERBENA_EP_CONNECTING,
	VERBENA_EP_REQUESTED,
	VERBENA_EP_ACCEPTING,
	VERBENA_EP_CONNECTED,
	VERBENA_EP_DISCONNECTING,
	VERBENA_EP_CLOSING,
	VERBENA_EP_CLOSED,
};

/**
 * enum verbena_ep_cause - why a connection, or an attempt at one, ended
 * @VERBENA_EP_LOCAL: this side disconnected, cancelled or rejected
 * @VERBENA_EP_PEER: the peer disconnected
 * @VERBENA_EP_REJECTED: the peer or its connection manager said no
 * @VERBENA_EP_UNREACHABLE: no route, or no answer in time
 * @VERBENA_EP_FAILED: a callback, a call to the device or the QP failed
 * @VERBENA_EP_DEVICE_REMOVED: the device is going away
 * @VERBENA_EP_ADDR_CHANGED: the source address moved to another port
 */
enum verbena_ep_cause {
	VERBENA_EP_LOCAL,
	VERBENA_EP_PEER,
	VERBENA_EP_REJECTED,
	VERBENA_EP_UNREACHABLE,
	VERBENA_EP_FAILED,
	VERBENA_EP_DEVICE_REMOVED,
	VERBENA_EP_ADDR_CHANGED,
};

/**
 * struct verbena_ep_outcome - how a connection, or an attempt at one, ended
 * @cause: the first thing that ended it
 * @error: 0 if either side disconnected an established connection, else a
 *	negative errno: -ECANCELED after a cancel or this side's own reject
 * @established: whether the connection was ever established
 * @reject: the details. Its event, reason and data are those of a real event
 *	for %VERBENA_EP_REJECTED and %VERBENA_EP_UNREACHABLE. For other causes
 *	only its line is meaningful; that can always be logged.
 */
struct verbena_ep_outcome {
	enum verbena_ep_cause cause;
	int error;
	bool established;
	struct verbena_reject reject;
};

/**
 * struct verbena_ep_peer - the other side of a connection
 * @addr: its address
 * @local_addr: this side's address
 * @data: the private data of its request, or of its acceptance
 * @initiator_depth: the most RDMA READs that it will serve at once
 * @responder_resources: the most RDMA READs that it will issue at once
 */
struct verbena_ep_peer {
	struct sockaddr_storage addr;
	struct sockaddr_storage local_addr;
	struct verbena_cm_data data;
	u8 initiator_depth;
	u8 responder_resources;
};

/**
 * struct verbena_ep_ops - an endpoint's callbacks
 * @prepare: The device is known. Allocate on it, call verbena_ep_create_qp()
 *	and post receives. On a listener's endpoint this is the request: look at
 *	verbena_ep_get_peer(), then accept or reject, here or later. A negative
 *	errno ends the attempt, and rejects an unanswered request.
 * @established: The connection is up. Optional. A receive can complete first.
 * @closed: The final callback. Every work request has completed and the QP is
 *	destroyed. Free what @prepare allocated, even if it failed half-way or
 *	never ran. The device is valid until this returns, and its removal waits.
 *	It runs exactly once for each successful verbena_ep_connect(), and for
 *	each request.
 *
 * Callbacks run in a workqueue with no lock held, and may sleep. Those of one
 * endpoint never overlap, and come in the order above.
 */
struct verbena_ep_ops {
	int (*prepare)(struct verbena_ep *ep, struct ib_device *device);
	void (*established)(struct verbena_ep *ep);
	void (*closed)(struct verbena_ep *ep, const struct verbena_ep_outcome *outcome);
};

/**
 * struct verbena_conn_param - settings for connecting or accepting
 * @private_data: for the peer; it is copied
 * @private_data_len: at most 56 to connect and 196 to accept on InfiniBand and
 *	RoCE, and 255 on iWARP
 * @timeout_ms: bounds the whole attempt, and later a graceful disconnect
 * @protocol: how to read the private data of a reject
 * @initiator_depth: RDMA READs that this side may have outstanding. It is
 *	lowered to what the device and the peer allow.
 * @responder_resources: RDMA READs that the peer may have outstanding, likewise
 * @retry_count: retransmissions after a timeout, 0 to 7. The connecting side
 *	chooses for both.
 * @rnr_retry_count: the peer's retries when no receive is posted here, 0 to 6,
 *	or 7 for no limit
 * @ack_timeout: the wait before a retransmission, as the exponent in
 *	4.096 us * 2^n, up to 31; or 0 for the path's own
 * @min_rnr_timer: the peer's wait when no receive is posted here, as an
 *	``IB_RNR_TIMER_*`` value
 *
 * Start from %VERBENA_CONN_PARAM_DEFAULTS. iWARP ignores the last four.
 */
struct verbena_conn_param {
	const void *private_data;
	size_t private_data_len;
	unsigned int timeout_ms;
	enum verbena_cm_protocol protocol;
	u8 initiator_depth;
	u8 responder_resources;
	u8 retry_count;
	u8 rnr_retry_count;
	u8 ack_timeout;
	u8 min_rnr_timer;
};

#define VERBENA_CM_TIMEOUT_MS	10000

#define VERBENA_CONN_PARAM_DEFAULTS {			\
	.timeout_ms		= VERBENA_CM_TIMEOUT_MS,\
	.initiator_depth	= U8_MAX,		\
	.responder_resources	= U8_MAX,		\
	.retry_count		= 7,			\
	.rnr_retry_count	= 7,			\
	.min_rnr_timer		= IB_RNR_TIMER_000_64,	\
}

/**
 * verbena_ep_create() - make an idle endpoint
 * @ops: its callbacks, which must outlive it
 * @context: for verbena_ep_get_context()
 *
 * Context: May sleep.
 * Return: The endpoint, or an ERR_PTR(): -EINVAL if a callback is missing.
 */
struct verbena_ep *verbena_ep_create(const struct verbena_ep_ops *ops, void *context);

/**
 * verbena_ep_destroy() - free an endpoint, in any state
 * @ep: from verbena_ep_create() or from a listener
 *
 * Disconnects abruptly, and waits until the final callback has returned. From
 * one of @ep's own callbacks it does not wait, and the final callback still
 * runs if it has not begun.
 *
 * Context: May sleep. Not from a completion handler, nor with a lock that the
 * callbacks take.
 */
void verbena_ep_destroy(struct verbena_ep *ep);

/**
 * verbena_ep_get_context() - get the consumer's pointer
 * @ep: the endpoint. A listener's endpoints start with the listener's context.
 *
 * Context: Any context.
 * Return: The pointer.
 */
void *verbena_ep_get_context(const struct verbena_ep *ep);

/**
 * verbena_ep_set_context() - replace the consumer's pointer
 * @ep: the endpoint
 * @context: the new pointer
 *
 * Context: Any context.
 */
void verbena_ep_set_context(struct verbena_ep *ep, void *context);

/**
 * verbena_ep_get_state() - get an endpoint's state, which may change at once
 * @ep: the endpoint
 *
 * Context: Any context.
 * Return: The state.
 */
enum verbena_ep_state verbena_ep_get_state(const struct verbena_ep *ep);

/**
 * verbena_ep_get_peer() - see the peer's address and private data
 * @ep: a listener's endpoint, or one that has been established
 *
 * Context: Any context.
 * Return: A structure that is valid until @ep is reinitialised or destroyed.
 */
const struct verbena_ep_peer *verbena_ep_get_peer(const struct verbena_ep *ep);

/**
 * verbena_ep_connect() - start connecting
 * @ep: an idle endpoint
 * @net: the network namespace
 * @src: the source address, or NULL to let routing choose
 * @dst: the listener's address and port
 * @param: the settings
 *
 * Learn the result from the callbacks, or from verbena_ep_wait_connected().
 * verbena_ep_disconnect() cancels. If the private data proves too long for the
 * transport, the attempt ends with -EMSGSIZE; if prepare makes no QP, with
 * -ENXIO.
 *
 * Context: May sleep, but does not wait for the network.
 * Return: 0, and the final callback will run. Otherwise nothing has changed:
 * -EALREADY or -EISCONN in use, -ENOTCONN if not reinitialised, -EAFNOSUPPORT,
 * -EMSGSIZE, -EINVAL for a setting out of range, -ENOMEM.
 */
int verbena_ep_connect(struct verbena_ep *ep, struct net *net, const struct sockaddr *src,
		       const struct sockaddr *dst, const struct verbena_conn_param *param);

/**
 * verbena_ep_wait_connected() - wait for the result of a connect or an accept
 * @ep: the endpoint
 * @peer: if not NULL, receives the peer's address and private data on success
 * @reject: if not NULL, receives the explanation on failure
 *
 * The attempt's timeout bounds the wait. After a failure the final callback may
 * still be to come.
 *
 * Context: Sleeps.
 * Return: 0 if the connection was established, even if it has ended since, or
 * the outcome's error. With @reject untouched: -ENOTCONN if @ep is idle, or
 * -EDEADLK from its own callbacks.
 */
int verbena_ep_wait_connected(struct verbena_ep *ep, struct verbena_ep_peer *peer,
			      struct verbena_reject *reject);

/**
 * verbena_ep_create_qp() - give an endpoint its QP
 * @ep: the endpoint
 * @pd: a PD of the endpoint's device
 * @attr: the CQs, which must come from ib_alloc_cq() or the CQ pool, an SRQ if
 *	any, and the sizes. The type is set to RC. An event handler gets
 *	@attr's context, but the QP's own ``qp_context`` is @ep.
 *
 * Closing posts up to %VERBENA_EP_EXTRA_SENDS sends and %VERBENA_EP_EXTRA_RECVS
 * receive. They are added to the QP's sizes here; leave room for them in the
 * CQs, and keep no more work outstanding than @attr asks for.
 *
 * Context: Only from @ep's prepare callback.
 * Return: The QP, which lasts until just before the final callback, or an
 * ERR_PTR(): -EPERM outside prepare, -EEXIST, -EINVAL, or the device's error.
 */
struct ib_qp *verbena_ep_create_qp(struct verbena_ep *ep, struct ib_pd *pd,
				   const struct ib_qp_init_attr *attr);

#define VERBENA_EP_EXTRA_SENDS	2
#define VERBENA_EP_EXTRA_RECVS	1

/**
 * verbena_ep_post_send() - ib_post_send(), safe against the connection ending
 * @ep: the endpoint
 * @wr: the work requests, each with a ``wr_cqe``
 * @bad_wr: if not NULL, receives the first request that was refused
 *
 * What this accepts completes before the final callback.
 *
 * Context: Any context.
 * Return: As ib_post_send(), or -ENOTCONN if there is no QP or it is closing.
 */
int verbena_ep_post_send(struct verbena_ep *ep, const struct ib_send_wr *wr,
			 const struct ib_send_wr **bad_wr);

/**
 * verbena_ep_post_recv() - ib_post_recv(), safe against the connection ending
 * @ep: the endpoint
 * @wr: the work requests, each with a ``wr_cqe``
 * @bad_wr: if not NULL, receives the first request that was refused
 *
 * Context: Any context.
 * Return: As ib_post_recv(), or -ENOTCONN if there is no QP or it is closing.
 */
int verbena_ep_post_recv(struct verbena_ep *ep, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr);

/**
 * verbena_ep_accept() - accept a request
 * @ep: a listener's endpoint, with a QP
 * @param: the settings
 *
 * Context: Any context. The answer is sent after prepare has returned.
 * Return: 0. Otherwise nothing has changed: -ENXIO without a QP, -EMSGSIZE,
 * -EINVAL for a setting out of range, -EALREADY or -EISCONN if already accepted,
 * -ENOTCONN if there is no request or it has ended.
 */
int verbena_ep_accept(struct verbena_ep *ep, const struct verbena_conn_param *param);

/**
 * verbena_ep_reject() - reject a request
 * @ep: a listener's endpoint
 * @private_data: for the peer; it is copied
 * @len: at most 148 on InfiniBand and RoCE, and 255 on iWARP
 *
 * Context: Any context.
 * Return: 0, and the final callback follows. Otherwise nothing has changed; the
 * errors are those of verbena_ep_accept().
 */
int verbena_ep_reject(struct verbena_ep *ep, const void *private_data, size_t len);

/**
 * enum verbena_ep_close - how to disconnect
 * @VERBENA_EP_GRACEFUL: let posted sends finish, then wait for the peer to
 *	acknowledge the disconnect, both within the connection's timeout
 * @VERBENA_EP_ABRUPT: flush posted work now; also cuts a graceful close short
 */
enum verbena_ep_close {
	VERBENA_EP_GRACEFUL,
	VERBENA_EP_ABRUPT,
};

/**
 * verbena_ep_disconnect() - end a connection, or cancel an attempt
 * @ep: the endpoint. An unanswered request is rejected.
 * @how: gracefully or abruptly
 *
 * Context: Any context, completion handlers included.
 * Return: 0, and the final callback follows. -ENOTCONN if @ep is idle, closing
 * or closed; -EALREADY for a second graceful disconnect.
 */
int verbena_ep_disconnect(struct verbena_ep *ep, enum verbena_ep_close how);

/**
 * verbena_ep_wait_closed() - wait until the final callback has returned
 * @ep: the endpoint. If it is idle, this returns at once.
 *
 * Context: Sleeps. Not from a completion handler, nor with a lock that the
 * callbacks take.
 * Return: 0, or -EDEADLK from @ep's own callbacks.
 */
int verbena_ep_wait_closed(struct verbena_ep *ep);

/**
 * verbena_ep_reinit() - make a closed endpoint idle, for another connection
 * @ep: the endpoint
 *
 * Call it from the final callback, where it invalidates the outcome, or after
 * verbena_ep_wait_closed().
 *
 * Context: Any context.
 * Return: 0, or -EBUSY if it is too early.
 */
int verbena_ep_reinit(struct verbena_ep *ep);

/**
 * struct verbena_listener_attr - what to listen on, and for whom
 * @net: the network namespace
 * @addr: the address and port. A wildcard address covers all devices, present
 *	and future; port 0 picks a free one.
 * @ep_ops: callbacks for the endpoint that is made for each request. The
 *	consumer owns it from prepare on, and must destroy it.
 * @stopped: Optional. Called once if the listener ends by itself: with -ENODEV
 *	when its device goes away, or with the last error if it cannot listen again
 *	within @timeout_ms of an address change. It may sleep, and may destroy the
 *	listener.
 * @context: passed to @stopped, and each new endpoint's first context
 * @backlog: most requests that may be waiting for prepare, or in it; more are
 *	rejected. 0 means 1024.
 * @timeout_ms: a request that has no answer after this long is rejected. 0 means
 *	%VERBENA_CM_TIMEOUT_MS.
 */
struct verbena_listener_attr {
	struct net *net;
	const struct sockaddr *addr;
	const struct verbena_ep_ops *ep_ops;
	void (*stopped)(struct verbena_listener *listener, void *context, int error);
	void *context;
	unsigned int backlog;
	unsigned int timeout_ms;
};

/**
 * verbena_listener_create() - start listening
 * @attr: the settings; they are copied
 *
 * Context: May sleep. Callbacks can run before it returns.
 * Return: The listener, or an ERR_PTR() such as -EADDRINUSE or -EADDRNOTAVAIL.
 */
struct verbena_listener *verbena_listener_create(const struct verbena_listener_attr *attr);

/**
 * verbena_listener_addr() - get the address that a listener is bound to
 * @listener: the listener
 *
 * Context: Any context.
 * Return: The address, with the port that was picked.
 */
const struct sockaddr *verbena_listener_addr(const struct verbena_listener *listener);

/**
 * verbena_listener_destroy() - stop listening
 * @listener: the listener, stopped or not
 *
 * When this returns, prepare has returned for each of the listener's requests.
 * Their endpoints live on.
 *
 * Context: Sleeps. Not from prepare, nor with a lock that prepare takes.
 */
void verbena_listener_destroy(struct verbena_listener *listener);

/**
 * verbena_cm_barrier() - wait for all callbacks that are running
 *
 * A module whose callbacks destroy their own endpoint or listener calls this
 * last when it unloads, so that none of them is still in its code.
 *
 * Context: Sleeps. Not from a callback.
 */
void verbena_cm_barrier(void);

#endif /* VERBENA_CM_H */
