// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>
#include <rdma/verbena_hw.h>

#include "config/wc_status.h"

#define STATUS(name, ...) { VERBENA_WC_##name, #name, __VA_ARGS__ }
#define INJECTED(name, printed) \
	STATUS(name, printed, "only a fault rule gives this status", "See \"verbena fault list\".")

const struct wc_status wc_statuses[] = {
	STATUS(LOC_LEN_ERR, "local length error",
	       "a send is too long for its QP, or a message too long for its receive",
	       "Compare the lengths on both sides. A datagram must fit the port's MTU."),
	STATUS(LOC_QP_OP_ERR, "local QP operation error",
	       "the work request is malformed, or the QP cannot run it",
	       "Check the opcode, the scatter list, and that max_rd_atomic is not 0."),
	STATUS(LOC_PROT_ERR, "local protection error",
	       "a scatter entry's lkey does not give the access that it needs",
	       "Check the lkey, the range, the PD, and IBV_ACCESS_LOCAL_WRITE."),
	STATUS(WR_FLUSH_ERR, "Work Request Flushed Error",
	       "the QP was in ERR or SQE, so the request did not run",
	       "Look for the first other error, an event, or a disconnect."),
	STATUS(MW_BIND_ERR, "memory management operation error",
	       "a bind, a fast registration or a local invalidation was refused",
	       "Check the key's state, its PD, and IBV_ACCESS_MW_BIND on the MR."),
	STATUS(BAD_RESP_ERR, "bad response error",
	       "the peer's response does not fit the request",
	       "Both QPs must have the same path_mtu."),
	STATUS(LOC_ACCESS_ERR, "local access error",
	       "the peer's WRITE with immediate or SEND with invalidate had a bad rkey",
	       "Check the key that this side gave to the peer."),
	STATUS(REM_INV_REQ_ERR, "remote invalid request error",
	       "the peer's QP cannot take the request",
	       "Check its receive's size, qp_access_flags, path_mtu and max_dest_rd_atomic."),
	STATUS(REM_ACCESS_ERR, "remote access error",
	       "the rkey does not give that access to that range",
	       "Check the rkey, the address, the length, and the MR's flags and PD."),
	STATUS(REM_OP_ERR, "remote operation error",
	       "the peer failed while it ran the request",
	       "Check the lkey of its receive. Its own completion has the cause."),
	STATUS(RETRY_EXC_ERR, "transport retry counter exceeded",
	       "no acknowledgement came, after retry_cnt retries",
	       "Check the peer's QP number, address, PSN and state, and both links."),
	STATUS(RNR_RETRY_EXC_ERR, "RNR retry counter exceeded",
	       "the peer had no receive posted, after rnr_retry retries",
	       "Post receives before the peer sends, or set rnr_retry to 7."),
	INJECTED(REM_ABORT_ERR, "aborted error"),
	INJECTED(FATAL_ERR, "fatal error"),
	INJECTED(RESP_TIMEOUT_ERR, "response timeout error"),
	STATUS(GENERAL_ERR, "general error",
	       "a fault rule gave it, or the adapter claimed more bytes than the receive holds",
	       "See \"verbena fault list\"."),
	{}
};

const char *skip_wc_prefix(const char *text)
{
	if (!strncasecmp(text, "IBV_WC_", strlen("IBV_WC_")))
		return text + strlen("IBV_WC_");
	if (!strncasecmp(text, "IB_WC_", strlen("IB_WC_")))
		return text + strlen("IB_WC_");
	return text;
}
