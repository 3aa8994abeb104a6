/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The reject tables. verbena_cm.ko and "verbena explain" each include this file
 * once, so it uses nothing that only one of them has.
 */
#ifndef VERBENA_REJECT_TABLE_H
#define VERBENA_REJECT_TABLE_H

#include <linux/errno.h>
#include <rdma/verbena_reject.h>

/*
 * Each row is: reason, errno, retry, name; cause; what to check. A table ends
 * with the row for all other reasons, whose own reason is 0.
 */

/* The Reason field of a REJ message, on InfiniBand and RoCE. 34 is unassigned. */
static const struct verbena_reject_reason verbena_ib_reasons[] = {
	{ 1, -ENOBUFS, true, "no QP available",
	  "the peer has run out of queue pairs",
	  "compare the peer's \"rdma resource\" with its device's max_qp" },
	{ 2, -ENOBUFS, true, "no EE context available",
	  "the peer has run out of contexts for reliable datagrams",
	  "use a reliable connection; Linux has no reliable datagrams" },
	{ 3, -ENOBUFS, true, "no resources available",
	  "the peer is short of memory, or has too many requests waiting",
	  "look at the peer's log and its listen backlog" },
	{ 4, -ETIMEDOUT, true, "timeout",
	  "the peer gave up waiting for the next message, or cancelled",
	  "look for packet loss, or a listener that is slow to accept" },
	{ 5, -EOPNOTSUPP, false, "unsupported request",
	  "the peer cannot serve this kind of request",
	  "make sure that both sides use the same QP type and port space" },
	{ 6, -ESTALE, true, "invalid communication ID",
	  "the peer no longer knows the connection that the message names",
	  "see whether the peer restarted or timed out in mid-handshake" },
	{ 7, -ESTALE, true, "invalid communication instance",
	  "the peer knows the IDs, but as part of another connection",
	  "see whether either side restarted in mid-handshake" },
	{ 8, -ECONNREFUSED, true, "invalid service ID",
	  "nothing listens on that address and port",
	  "run \"rdma resource show cm_id\" on the peer, and compare address and port" },
	{ 9, -EPROTOTYPE, false, "invalid transport type",
	  "the listener does not serve the requested QP type",
	  "make sure that both sides use RC, or both UC" },
	{ 10, -ESTALE, true, "stale connection",
	  "the peer still remembers an earlier connection with this QP number",
	  "connect again with a new QP; if it persists, look for duplicate GUIDs" },
	{ 11, -ENOENT, false, "RDC does not exist",
	  "the reliable datagram channel in the request is unknown",
	  "use a reliable connection; Linux has no reliable datagrams" },
	{ 12, -EADDRNOTAVAIL, false, "invalid GID",
	  "the destination GID is not one of the peer's",
	  "compare the peer's GID table with the address, VLAN and RoCE version" },
	{ 13, -EADDRNOTAVAIL, false, "invalid LID",
	  "the destination LID is not the peer's",
	  "compare \"ibstat\" on the peer with the path; a subnet manager may have renumbered" },
	{ 14, -EINVAL, false, "invalid SL",
	  "the peer does not allow the path's service level",
	  "look at the subnet manager's QoS policy, or the VLAN priority map" },
	{ 15, -EINVAL, false, "invalid traffic class",
	  "the peer does not allow the path's traffic class",
	  "compare the type of service on both sides" },
	{ 16, -EINVAL, false, "invalid hop limit",
	  "the peer does not allow the path's hop limit",
	  "look at the route's TTL, and at routers on the way" },
	{ 17, -EINVAL, false, "invalid packet rate",
	  "the peer cannot keep to the path's rate",
	  "compare the path's rate with both ports' link speeds" },
	{ 18, -EADDRNOTAVAIL, false, "invalid alternate GID",
	  "the peer refuses the alternate path's GID",
	  "correct the alternate path, or connect without one" },
	{ 19, -EADDRNOTAVAIL, false, "invalid alternate LID",
	  "the peer refuses the alternate path's LID",
	  "correct the alternate path, or connect without one" },
	{ 20, -EINVAL, false, "invalid alternate SL",
	  "the peer refuses the alternate path's service level",
	  "correct the alternate path, or connect without one" },
	{ 21, -EINVAL, false, "invalid alternate traffic class",
	  "the peer refuses the alternate path's traffic class",
	  "correct the alternate path, or connect without one" },
	{ 22, -EINVAL, false, "invalid alternate hop limit",
	  "the peer refuses the alternate path's hop limit",
	  "correct the alternate path, or connect without one" },
	{ 23, -EINVAL, false, "invalid alternate packet rate",
	  "the peer refuses the alternate path's rate",
	  "correct the alternate path, or connect without one" },
	{ 24, -EREMCHG, false, "port and CM redirect",
	  "another connection manager serves this service",
	  "send the request to the one named in the reject; rdma_cm does not" },
	{ 25, -EREMCHG, false, "port redirect",
	  "the service is on another of the peer's ports",
	  "connect to the GID named in the reject; rdma_cm does not" },
	{ 26, -EMSGSIZE, false, "invalid path MTU",
	  "the path MTU is more than the peer supports",
	  "compare active_mtu in \"ibv_devinfo\" on both sides" },
	{ 27, -ENOBUFS, false, "insufficient responder resources",
	  "the peer serves fewer RDMA READs at once than this side needs",
	  "lower initiator_depth to the peer's max_qp_rd_atom" },
	{ 28, -ECONNREFUSED, false, "consumer reject",
	  "the remote application said no",
	  "read the private data, and the application's log on the peer" },
	{ 29, -EINVAL, false, "invalid RNR retry count",
	  "the peer refuses the number of receiver-not-ready retries",
	  "set rnr_retry_count to what the peer's protocol asks for" },
	{ 30, -EEXIST, true, "duplicate local communication ID",
	  "the peer already has a connection with this side's ID",
	  "see whether this side restarted, or two ports share a GUID" },
	{ 31, -EPROTONOSUPPORT, false, "unsupported class version",
	  "the peer speaks another version of the connection protocol",
	  "update the older side's RDMA stack or firmware" },
	{ 32, -EINVAL, false, "invalid flow label",
	  "the peer does not allow the path's flow label",
	  "look at the flow label in the path record" },
	{ 33, -EINVAL, false, "invalid alternate flow label",
	  "the peer refuses the alternate path's flow label",
	  "correct the alternate path, or connect without one" },
	{ 35, -EOPNOTSUPP, false, "vendor option not supported",
	  "the peer refuses the vendor's enhanced connection options",
	  "switch enhanced connection establishment (ECE) off" },
	{ 0, -ECONNREFUSED, false, "unknown reason",
	  "the peer sent a reason that the specification does not define",
	  "look at the peer's log, or capture the REJ message" },
};

/*
 * iWARP has no reason on the wire, and its drivers report an errno. So do the
 * failures other than a REJ on every transport, which share these rows.
 */
static const struct verbena_reject_reason verbena_errno_reasons[] = {
	{ -ECONNREFUSED, -ECONNREFUSED, true, "connection refused",
	  "nothing listens on that address and port, or the remote application said no",
	  "read any private data, then run \"rdma resource show cm_id\" on the peer" },
	{ -ECONNRESET, -ECONNRESET, true, "connection reset",
	  "the peer closed during set-up; siw reports an application's refusal this way",
	  "read any private data and the peer's log; make sure that it is an iWARP listener" },
	{ -ETIMEDOUT, -ETIMEDOUT, true, "timed out",
	  "the peer did not answer in time",
	  "ping the address; look for a firewall, or a listener that is slow to accept" },
	{ -EHOSTUNREACH, -EHOSTUNREACH, true, "host unreachable",
	  "nothing answers at that address",
	  "ping the address, and look at \"ip neighbour\"" },
	{ -ENETUNREACH, -ENETUNREACH, true, "network unreachable",
	  "there is no route to that address",
	  "run \"ip route get\" in the same network namespace" },
	{ -ENETDOWN, -ENETDOWN, true, "network down",
	  "the local port is down",
	  "look at \"rdma link\" and \"ip link\"" },
	{ -ENODEV, -ENODEV, false, "no RDMA device",
	  "the route to that address does not leave through an RDMA device",
	  "compare \"ip route get\" with \"rdma link\"" },
	{ -EADDRNOTAVAIL, -EADDRNOTAVAIL, false, "address not available",
	  "the source address is not one of this host's",
	  "look at \"ip address\" in the same network namespace" },
	{ -EINVAL, -EINVAL, false, "invalid parameter",
	  "one side could not use the other's settings, or the QP was in the wrong state",
	  "compare read depths and, on iWARP, MPA versions; look at both kernel logs" },
	{ 0, -ECONNABORTED, false, "unknown reason",
	  "the device or its driver failed the attempt",
	  "look at the kernel log on both sides" },
};

static inline const struct verbena_reject_reason *
verbena_reject_find(const struct verbena_reject_reason *row, int reason)
{
	while (row->reason && row->reason != reason)
		row++;
	return row;
}

#endif /* VERBENA_REJECT_TABLE_H */
