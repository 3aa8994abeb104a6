/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A port's counters, which are part of the device ABI: add only at the end.
 *
 * From ACK_TIMEOUTS on, they count packets that were repeated or dropped and requests
 * that failed. The adapter's reasons, which are not part of the ABI, say more.
 */
#ifndef RDMA_VERBENA_COUNTERS_H
#define RDMA_VERBENA_COUNTERS_H

/* X(identifier, name, meaning) */
#define VERBENA_COUNTER_LIST(X) \
	X(TX_PACKETS, "tx_packets", "packets sent") \
	X(TX_BYTES, "tx_bytes", "payload bytes sent") \
	X(RX_PACKETS, "rx_packets", "packets received") \
	X(RX_BYTES, "rx_bytes", "payload bytes received") \
	X(TX_SENDS, "tx_sends", "SEND requests completed") \
	X(TX_WRITES, "tx_writes", "WRITE requests completed") \
	X(TX_READS, "tx_reads", "READ requests completed") \
	X(TX_ATOMICS, "tx_atomics", "atomic and FLUSH requests completed") \
	X(RX_SENDS, "rx_sends", "SEND requests served") \
	X(RX_WRITES, "rx_writes", "WRITE requests served") \
	X(RX_READS, "rx_reads", "READ requests served") \
	X(RX_ATOMICS, "rx_atomics", "atomic and FLUSH requests served") \
	X(TX_FRAMES, "tx_frames", "Ethernet frames sent") \
	X(RX_FRAMES, "rx_frames", "Ethernet frames received") \
	X(DOORBELLS, "doorbells", "doorbells rung") \
	X(INTERRUPTS, "interrupts", "interrupts raised") \
	X(COMMANDS, "commands", "commands run") \
	X(FLUSHED, "flushed", "work requests flushed") \
	X(ACK_TIMEOUTS, "ack_timeouts", "no acknowledgment came in time") \
	X(TX_RNR_NAKS, "tx_rnr_naks", "no receive was posted; the peer was told to wait") \
	X(RX_RNR_NAKS, "rx_rnr_naks", "the peer had no receive posted") \
	X(OUT_OF_SEQUENCE, "out_of_sequence", "packet's PSN is ahead of the expected one") \
	X(RX_SEQUENCE_NAKS, "rx_sequence_naks", "the peer missed a packet") \
	X(DUPLICATES, "duplicates", "packet's PSN was seen before") \
	X(DROP_LINK_DOWN, "drop_link_down", "the link is down") \
	X(DROP_NO_ROUTE, "drop_no_route", "no port has the destination address") \
	X(DROP_SPOOFED, "drop_spoofed", "source address belongs to another port") \
	X(DROP_NO_SOURCE_GID, "drop_no_source_gid", "source GID index is not in use") \
	X(DROP_WRONG_GID, "drop_wrong_gid", "destination GID is not this port's") \
	X(DROP_TOO_LONG, "drop_too_long", "packet is larger than the link's MTU") \
	X(DROP_MALFORMED, "drop_malformed", "packet is malformed") \
	X(DROP_BAD_ICRC, "drop_bad_icrc", "packet's ICRC is wrong") \
	X(DROP_CONGESTION, "drop_congestion", "a queue on the way was full") \
	X(DROP_INJECTED, "drop_injected", "a fault rule dropped the packet") \
	X(DROP_NO_QP, "drop_no_qp", "no QP has that number") \
	X(DROP_QP_STATE, "drop_qp_state", "QP is not ready to receive") \
	X(DROP_WRONG_SERVICE, "drop_wrong_service", "QP is of another type") \
	X(DROP_WRONG_PEER, "drop_wrong_peer", "QP is connected to another address") \
	X(DROP_PKEY, "drop_pkey", "P_Key does not match") \
	X(DROP_QKEY, "drop_qkey", "Q_Key does not match") \
	X(DROP_NO_RECEIVE, "drop_no_receive", "no receive was posted") \
	X(DROP_STRAY_RESPONSE, "drop_stray_response", "response matches no outstanding request") \
	X(KEY_UNKNOWN, "key_unknown", "key names no registered memory") \
	X(KEY_INVALID, "key_invalid", "key has been invalidated or was never bound") \
	X(KEY_WRONG_PD, "key_wrong_pd", "key belongs to another PD") \
	X(KEY_WRONG_QP, "key_wrong_qp", "key is a window bound to another QP") \
	X(KEY_ACCESS, "key_access", "key does not allow that access") \
	X(KEY_BOUNDS, "key_bounds", "key does not cover that range") \
	X(KEY_PRIVILEGED, "key_privileged", "key or operation is for the kernel only") \
	X(KEY_NOT_INVALIDATABLE, "key_not_invalidatable", "key cannot be invalidated") \
	X(KEY_IN_USE, "key_in_use", "key is still valid or has windows bound") \
	X(BAD_BIND, "bad_bind", "window cannot be bound that way") \
	X(DMA_FAULT, "dma_fault", "memory is not mapped for DMA") \
	X(BAD_WQE, "bad_wqe", "work request is malformed") \
	X(BAD_OPCODE, "bad_opcode", "QP does not support that operation") \
	X(BAD_SEQUENCE, "bad_sequence", "packet does not continue the message in progress") \
	X(BAD_PACKET_LENGTH, "bad_packet_length", \
	  "packet's length does not fit the path MTU or its message") \
	X(BAD_RESPONSE, "bad_response", "response does not fit its request") \
	X(QP_ACCESS, "qp_access", "QP's access flags do not allow that operation") \
	X(MISALIGNED, "misaligned", "atomic's address is not a multiple of 8") \
	X(MESSAGE_TOO_LONG, "message_too_long", "message is too long for the QP") \
	X(RECEIVE_TOO_SMALL, "receive_too_small", "message is longer than the posted receive") \
	X(READ_DEPTH, "read_depth", "QP's read depth does not allow it") \
	X(BAD_XRC_SRQ, "bad_xrc_srq", "no such SRQ in the QP's XRC domain") \
	X(RETRY_EXCEEDED, "retry_exceeded", "the peer did not answer any retry") \
	X(RNR_RETRY_EXCEEDED, "rnr_retry_exceeded", "the peer posted no receive in time") \
	X(REMOTE_INVALID_REQUEST, "remote_invalid_request", "the peer found the request invalid") \
	X(REMOTE_ACCESS, "remote_access", "the peer refused access to its memory") \
	X(REMOTE_OPERATION, "remote_operation", "the peer could not complete the request") \
	X(CQ_OVERRUN, "cq_overrun", "CQ overflowed") \
	X(BAD_RING, "bad_ring", "ring is not mapped for DMA") \
	X(BAD_DOORBELL, "bad_doorbell", "doorbell names no QP of that context") \
	X(COMMAND_FAILED, "command_failed", "command was refused") \
	X(MEMORY_LIMIT, "memory_limit", "port has reached its memory limit") \
	X(INJECTED, "injected", "a fault rule failed it") \
	X(CONNECT_FAILED, "connect_failed", "iWARP connection could not be made") \
	X(ATOMIC_LENGTH, "atomic_length", "atomic's buffer is not 8 bytes long") \
	X(EARLY_RETRIES, "early_retries", "no acknowledgment came soon on a lossy path") \
	X(ECN_MARKED, "np_ecn_marked_roce_packets", "packets received with a congestion mark") \
	X(CNP_SENT, "np_cnp_sent", "congestion notifications sent") \
	X(CNP_HANDLED, "rp_cnp_handled", "congestion notifications that slowed a QP down") \
	X(CNP_IGNORED, "rp_cnp_ignored", "congestion notifications for no connected QP") \
	X(PAGE_FAULTS, "page_faults", "a QP waited for on-demand pages") \
	X(PAGE_UNMAPPED, "page_unmapped", "the process has no such memory at that address")

#define VERBENA_COUNTER_ENUM(id, name, meaning) VERBENA_CNT_##id,

enum verbena_counter {
	VERBENA_COUNTER_LIST(VERBENA_COUNTER_ENUM)
	VERBENA_COUNTERS
};

#endif /* RDMA_VERBENA_COUNTERS_H */
