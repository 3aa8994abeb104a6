// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The tracepoints, and the names that they and the debug messages print. */

#include <rdma/verbena_ring_wq.h>

#include "verbena.h"

#define CREATE_TRACE_POINTS
#include "verbena_trace.h"

#define NAME(kind, name) \
	[VERBENA_##kind##_##name] = #name

static const char *const verbena_cmd_names[] = {
	NAME(CMD, QUERY_DEVICE), NAME(CMD, QUERY_PORT), NAME(CMD, QUERY_COUNTERS),
	NAME(CMD, SET_ETHERNET), NAME(CMD, SET_GID), NAME(CMD, CLEAR_GID),
	NAME(CMD, CREATE_EQ), NAME(CMD, CREATE_CQ), NAME(CMD, MODERATE_CQ),
	NAME(CMD, RESIZE_CQ), NAME(CMD, DESTROY_CQ), NAME(CMD, CREATE_MR),
	NAME(CMD, MODIFY_MR), NAME(CMD, DESTROY_MR), NAME(CMD, CREATE_SRQ),
	NAME(CMD, ARM_SRQ), NAME(CMD, RESIZE_SRQ), NAME(CMD, QUERY_SRQ),
	NAME(CMD, DESTROY_SRQ), NAME(CMD, CREATE_QP), NAME(CMD, MODIFY_QP),
	NAME(CMD, QUERY_QP), NAME(CMD, DESTROY_QP), NAME(CMD, ATTACH_MCAST),
	NAME(CMD, DETACH_MCAST), NAME(CMD, FETCH_FAULTS), NAME(CMD, RESOLVE_FAULT),
};

static const char *const verbena_event_names[] = {
	NAME(EV, PORT), NAME(EV, PKEY_CHANGE), NAME(EV, CLIENT_REREGISTER), NAME(EV, IW_CM),
	NAME(EV, CQ_ERR), NAME(EV, SRQ_LIMIT), NAME(EV, SRQ_ERR), NAME(EV, COMM_EST),
	NAME(EV, SQ_DRAINED), NAME(EV, QP_STATE), NAME(EV, QP_FATAL), NAME(EV, QP_REQ_ERR),
	NAME(EV, QP_ACCESS_ERR), NAME(EV, LAST_WQE), NAME(EV, PAGE_FAULT),
};

static const char *const verbena_state_names[] = {
	NAME(QPS, RESET), NAME(QPS, INIT), NAME(QPS, RTR), NAME(QPS, RTS), NAME(QPS, SQD),
	NAME(QPS, SQE), NAME(QPS, ERR),
};

static const char *const verbena_op_names[] = {
	NAME(OP, SEND), NAME(OP, SEND_IMM), NAME(OP, SEND_INV), NAME(OP, WRITE),
	NAME(OP, WRITE_IMM), NAME(OP, READ), NAME(OP, READ_INV), NAME(OP, CMP_SWAP),
	NAME(OP, FETCH_ADD), NAME(OP, LOCAL_INV), NAME(OP, REG_MR), NAME(OP, RECV),
	NAME(OP, RECV_WRITE_IMM),
};

/* In the order of the bits of enum ib_qp_attr_mask. */
static const char *const verbena_attr_names[] = {
	"STATE", "CUR_STATE", "EN_SQD_ASYNC_NOTIFY", "ACCESS_FLAGS", "PKEY_INDEX", "PORT", "QKEY",
	"AV", "PATH_MTU", "TIMEOUT", "RETRY_CNT", "RNR_RETRY", "RQ_PSN", "MAX_QP_RD_ATOMIC",
	"ALT_PATH", "MIN_RNR_TIMER", "SQ_PSN", "MAX_DEST_RD_ATOMIC", "PATH_MIG_STATE", "CAP",
	"DEST_QPN",
};

static_assert(BIT(ARRAY_SIZE(verbena_attr_names) - 1) == IB_QP_DEST_QPN);

static const char *verbena_name(const char *const *names, size_t count, unsigned int value)
{
	return value < count && names[value] ? names[value] : "unknown";
}

const char *verbena_cmd_name(unsigned int op)
{
	if (op >= VERBENA_CMD_LINK_FIRST)
		return "LINK";
	return verbena_name(verbena_cmd_names, ARRAY_SIZE(verbena_cmd_names), op);
}

const char *verbena_event_name(unsigned int event)
{
	return verbena_name(verbena_event_names, ARRAY_SIZE(verbena_event_names), event);
}

const char *verbena_state_name(unsigned int state)
{
	return verbena_name(verbena_state_names, ARRAY_SIZE(verbena_state_names), state);
}

const char *verbena_attr_name(unsigned int bit)
{
	return verbena_name(verbena_attr_names, ARRAY_SIZE(verbena_attr_names), bit);
}

const char *verbena_op_name(unsigned int op)
{
	return verbena_name(verbena_op_names, ARRAY_SIZE(verbena_op_names), op);
}

u64 verbena_sg_length(const struct ib_sge *sges, int count)
{
	u64 length = 0;

	while (count-- > 0)
		length += sges[count].length;
	return length;
}

/* A consumer need not initialise the gather list of an operation that moves no data. */
u64 verbena_send_length(const struct ib_send_wr *wr, enum verbena_op op)
{
	return BIT(op) & VERBENA_OPS_DATA ? verbena_sg_length(wr->sg_list, wr->num_sge) : 0;
}
