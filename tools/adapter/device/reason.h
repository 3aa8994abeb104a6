/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Why a request failed or a packet was dropped. A failed completion carries its reason's
 * number as vendor_err, and users look that number up, so it never changes. The guest's
 * driver only passes it on: a new reason needs no change to the device ABI.
 */
#ifndef VERBENA_DEVICE_REASON_H
#define VERBENA_DEVICE_REASON_H

#include <rdma/verbena_counters.h>

#include "base/util.h"

/*
 * OWN(identifier, number, advice) has a counter of the same name, whose meaning it takes.
 * SHARED(identifier, number, counter, name, meaning, advice) is counted under another name.
 * Add a SHARED row for a new diagnosis.
 */
#define REASON_LIST(OWN, SHARED) \
	OWN(FLUSHED, 17, \
	    "The QP was already in ERR or SQE. Look for the first failed completion or event.") \
	OWN(OUT_OF_SEQUENCE, 21, \
	    "A packet was lost, or the peer's sq_psn is not this QP's rq_psn.") \
	OWN(DROP_LINK_DOWN, 24, "Check both ports with \"verbena status\" and \"ip link\".") \
	OWN(DROP_NO_ROUTE, 25, \
	    "Check the address vector, and that both ports are on one network.") \
	OWN(DROP_SPOOFED, 26, "Two guests use one MAC address, GID or LID.") \
	OWN(DROP_NO_SOURCE_GID, 27, "Check sgid_index. The address may have been removed since.") \
	OWN(DROP_WRONG_GID, 28, "The sender's dgid must be the GID at the receiver's sgid_index.") \
	OWN(DROP_TOO_LONG, 29, "Compare path_mtu with active_mtu on both ports.") \
	OWN(DROP_MALFORMED, 30, "Look at the packet with \"verbena capture\".") \
	OWN(DROP_BAD_ICRC, 31, \
	    "Something on the way, such as NAT or a fault rule, changed the packet.") \
	OWN(DROP_CONGESTION, 32, \
	    "An uplink's peer reads too slowly, or a delay rule holds too much.") \
	OWN(DROP_INJECTED, 33, "See \"verbena fault list\".") \
	OWN(DROP_NO_QP, 34, "Check the sender's dest_qp_num. The QP may have been destroyed.") \
	OWN(DROP_QP_STATE, 35, "Move the QP to RTR before its peer sends.") \
	OWN(DROP_WRONG_SERVICE, 36, "Both ends must use the same QP type.") \
	OWN(DROP_WRONG_PEER, 37, "Each QP's address vector must name the other's GID or LID.") \
	OWN(DROP_PKEY, 38, "Check pkey_index. At least one side must be a full member.") \
	OWN(DROP_QKEY, 39, "The sender's remote_qkey must be the receiving QP's qkey.") \
	OWN(DROP_NO_RECEIVE, 40, "Post receives sooner, or more of them.") \
	OWN(KEY_UNKNOWN, 42, "The key is mistyped or byte-swapped, or its MR was deregistered.") \
	OWN(KEY_INVALID, 43, "Register or bind the key again before it is used.") \
	OWN(KEY_WRONG_PD, 44, "Register the memory in the PD of the QP or SRQ.") \
	OWN(KEY_WRONG_QP, 45, "A type 2 window works only on the QP that bound it.") \
	OWN(KEY_ACCESS, 46, "Check the access flags of the MR or window.") \
	OWN(KEY_BOUNDS, 47, "Check the address and length against the MR's IOVA and length.") \
	OWN(KEY_PRIVILEGED, 48, "Use the key of a registered MR.") \
	OWN(KEY_NOT_INVALIDATABLE, 49, \
	    "Only type 2 windows and fast registrations can be invalidated.") \
	OWN(KEY_IN_USE, 50, "Invalidate the key, or unbind its windows, first.") \
	OWN(BAD_BIND, 51, "Check the window's type, the length and the access flags.") \
	OWN(DMA_FAULT, 52, "The buffer was unmapped too soon, or the guest's RAM is not shared.") \
	OWN(BAD_WQE, 53, "Check the scatter list. Was the queue's memory overwritten?") \
	OWN(BAD_OPCODE, 54, "Check the opcode against the QP's type and transport.") \
	OWN(BAD_SEQUENCE, 55, "The peer began a message inside another, or continued none.") \
	OWN(BAD_PACKET_LENGTH, 56, "Both QPs must have the same path_mtu.") \
	OWN(BAD_RESPONSE, 57, "Both QPs must have the same path_mtu.") \
	OWN(QP_ACCESS, 58, "Set qp_access_flags on the responder, as well as the MR's flags.") \
	OWN(MISALIGNED, 59, "Align the remote address to 8 bytes.") \
	OWN(MESSAGE_TOO_LONG, 60, \
	    "A datagram must fit in the port's MTU, and other messages in 2 GiB.") \
	OWN(RECEIVE_TOO_SMALL, 61, \
	    "Post larger receives. A UD receive needs 40 more bytes for the GRH.") \
	OWN(READ_DEPTH, 62, \
	    "max_rd_atomic must be at least 1, and at most the peer's max_dest_rd_atomic.") \
	OWN(BAD_XRC_SRQ, 63, "Check remote_srqn and the XRC domain.") \
	OWN(RETRY_EXCEEDED, 64, \
	    "\"verbena status\" shows why the packets were dropped, on either port.") \
	OWN(RNR_RETRY_EXCEEDED, 65, \
	    "Post receives sooner, or raise rnr_retry or the peer's min_rnr_timer.") \
	OWN(REMOTE_INVALID_REQUEST, 66, "\"verbena status\" shows the cause on the peer's port.") \
	OWN(REMOTE_ACCESS, 67, \
	    "Check the rkey, address and length. The peer's port shows which is wrong.") \
	OWN(REMOTE_OPERATION, 68, \
	    "The peer's receive or memory is at fault. Its port shows the cause.") \
	OWN(CQ_OVERRUN, 69, "Make the CQ as large as all the queues that complete on it.") \
	OWN(BAD_RING, 70, \
	    "A queue's memory was freed or unmapped before the queue was destroyed.") \
	OWN(COMMAND_FAILED, 72, "The verbs call that failed returned the cause.") \
	OWN(MEMORY_LIMIT, 73, "Look for leaked objects with \"rdma resource\".") \
	OWN(INJECTED, 74, "See \"verbena fault list\".") \
	OWN(CONNECT_FAILED, 75, "Check that the peer listens on that address and port.") \
	OWN(ATOMIC_LENGTH, 76, "Give an atomic one scatter entry of 8 bytes.") \
	OWN(PAGE_UNMAPPED, 83, \
	    "An on-demand MR's memory is unmapped there, or is read-only and was to be written.") \
	SHARED(PSN_NEVER_SEEN, 128, DUPLICATES, "psn_never_seen", \
	       "packet's PSN is behind the first one that the QP expects", \
	       "The peer's sq_psn must be this QP's rq_psn.") \
	SHARED(PSN_MISMATCH, 129, RETRY_EXCEEDED, "psn_mismatch", \
	       "the peer answered, but expects another PSN", \
	       "This QP's sq_psn must be the peer's rq_psn.") \
	SHARED(PAGE_MISSING, 130, DROP_NO_RECEIVE, "page_missing", \
	       "an on-demand page was missing, and the message could not wait for it", \
	       "Prefetch with ibv_advise_mr(), or use pinned memory.") \
	SHARED(READ_NOT_KEPT, 131, MEMORY_LIMIT, "read_not_kept", \
	       "too many unaligned READs were under way to send a lost response again", \
	       "Begin large READs at a multiple of 8, or raise the path MTU.") \
	SHARED(DESTINATION_DOWN, 160, DROP_NO_ROUTE, "destination_down", \
	       "the destination's link is down", \
	       "Check the other port with \"verbena status\" and \"ip link\".") \
	SHARED(SOURCE_WAITS, 161, DROP_SPOOFED, "source_waits", \
	       "another guest holds the source address", \
	       "\"verbena status\" names the holder. Remove the address there.") \
	SHARED(DESTINATION_WAITS, 162, DROP_WRONG_GID, "destination_waits", \
	       "the destination port is waiting for an address that another guest holds", \
	       "\"verbena status\" names the holder. Remove the address there.") \
	SHARED(PORT_SILENT, 163, DROP_INJECTED, "port_silent", \
	       "the port was taken down with --silent", "\"verbena port up\" ends that.") \
	SHARED(PARTITIONED, 164, DROP_INJECTED, "partitioned", \
	       "the destination is across a partition", "\"verbena heal\" ends the partition.")

#define REASON_ENUM(id, number, ...) REASON_##id = (number),

enum reason {
	REASON_NONE,
	REASON_LIST(REASON_ENUM, REASON_ENUM)
};

/* A completion has one byte for the reason. */
#define REASON_LIMIT 256

struct reason_info {
	const char *name;
	const char *meaning;
	const char *advice;
	enum verbena_counter counter;
};

/* Whether @number is a reason at all. */
bool reason_exists(unsigned int number);
struct reason_info reason_info(enum reason reason);

/* Whether it is a fault of a memory key. Its meaning then begins with the word "key". */
static inline bool reason_is_about_key(enum reason reason)
{
	return reason >= REASON_KEY_UNKNOWN && reason <= REASON_KEY_IN_USE;
}

const char *counter_name(enum verbena_counter counter);
const char *counter_meaning(enum verbena_counter counter);

#endif
