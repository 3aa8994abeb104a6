/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM verbena

#if !defined(VERBENA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define VERBENA_TRACE_H

#include <linux/tracepoint.h>

#include "verbena.h"

#define VERBENA_TRACE_CMDS(X) \
	X(CMD, QUERY_DEVICE) X(CMD, QUERY_PORT) X(CMD, QUERY_COUNTERS) X(CMD, SET_ETHERNET) \
	X(CMD, SET_GID) X(CMD, CLEAR_GID) X(CMD, CREATE_EQ) X(CMD, CREATE_CQ) \
	X(CMD, MODERATE_CQ) X(CMD, RESIZE_CQ) X(CMD, DESTROY_CQ) X(CMD, CREATE_MR) \
	X(CMD, MODIFY_MR) X(CMD, DESTROY_MR) X(CMD, CREATE_SRQ) X(CMD, ARM_SRQ) \
	X(CMD, RESIZE_SRQ) X(CMD, QUERY_SRQ) X(CMD, DESTROY_SRQ) X(CMD, CREATE_QP) \
	X(CMD, MODIFY_QP) X(CMD, QUERY_QP) X(CMD, DESTROY_QP) X(CMD, ATTACH_MCAST) \
	X(CMD, DETACH_MCAST)

#define VERBENA_TRACE_EVENTS(X) \
	X(EV, PORT) X(EV, PKEY_CHANGE) X(EV, CLIENT_REREGISTER) X(EV, IW_CM) X(EV, CQ_ERR) \
	X(EV, SRQ_LIMIT) X(EV, SRQ_ERR) X(EV, COMM_EST) X(EV, SQ_DRAINED) X(EV, QP_STATE) \
	X(EV, QP_FATAL) X(EV, QP_REQ_ERR) X(EV, QP_ACCESS_ERR) X(EV, LAST_WQE)

#define VERBENA_TRACE_STATES(X) \
	X(QPS, RESET) X(QPS, INIT) X(QPS, RTR) X(QPS, RTS) X(QPS, SQD) X(QPS, SQE) X(QPS, ERR)

#define VERBENA_TRACE_ENUM(kind, name)	TRACE_DEFINE_ENUM(VERBENA_##kind##_##name);
#define VERBENA_TRACE_NAME(kind, name)	{ VERBENA_##kind##_##name, #name },
#define verbena_show(list, value) \
	__print_symbolic(value, list(VERBENA_TRACE_NAME) { -1, NULL })

VERBENA_TRACE_CMDS(VERBENA_TRACE_ENUM)
VERBENA_TRACE_EVENTS(VERBENA_TRACE_ENUM)
VERBENA_TRACE_STATES(VERBENA_TRACE_ENUM)

TRACE_EVENT(verbena_cmd,
	    TP_PROTO(const struct verbena_adapter *adapter, u16 op, u32 id, int err),
	    TP_ARGS(adapter, op, id, err),
	    TP_STRUCT__entry(__string(device, pci_name(adapter->pdev))
			     __field(u16, op)
			     __field(u32, id)
			     __field(int, err)),
	    TP_fast_assign(__assign_str(device);
			   __entry->op = op;
			   __entry->id = id;
			   __entry->err = err;),
	    TP_printk("%s %s id=%u err=%d", __get_str(device),
		      verbena_show(VERBENA_TRACE_CMDS, __entry->op), __entry->id, __entry->err)
);

TRACE_EVENT(verbena_async_event,
	    TP_PROTO(const struct verbena_adapter *adapter, u32 event, u32 id),
	    TP_ARGS(adapter, event, id),
	    TP_STRUCT__entry(__string(device, pci_name(adapter->pdev))
			     __field(u32, event)
			     __field(u32, id)),
	    TP_fast_assign(__assign_str(device);
			   __entry->event = event;
			   __entry->id = id;),
	    TP_printk("%s %s id=%u", __get_str(device),
		      verbena_show(VERBENA_TRACE_EVENTS, __entry->event), __entry->id)
);

TRACE_EVENT(verbena_qp_transition,
	    TP_PROTO(const struct ib_qp *qp, u8 from, u8 to, int mask, int err),
	    TP_ARGS(qp, from, to, mask, err),
	    TP_STRUCT__entry(__string(device, dev_name(qp->device->dev.parent))
			     __field(u32, qpn)
			     __field(u8, from)
			     __field(u8, to)
			     __field(int, mask)
			     __field(int, err)),
	    TP_fast_assign(__assign_str(device);
			   __entry->qpn = qp->qp_num;
			   __entry->from = from;
			   __entry->to = to;
			   __entry->mask = mask;
			   __entry->err = err;),
	    TP_printk("%s qpn=%u %s -> %s mask=%#x err=%d", __get_str(device), __entry->qpn,
		      verbena_show(VERBENA_TRACE_STATES, __entry->from),
		      verbena_show(VERBENA_TRACE_STATES, __entry->to), __entry->mask, __entry->err)
);

TRACE_EVENT(verbena_completion_error,
	    TP_PROTO(const struct ib_wc *wc),
	    TP_ARGS(wc),
	    TP_STRUCT__entry(__string(device, dev_name(wc->qp->device->dev.parent))
			     __string(reason, verbena_counter_name(wc->vendor_err))
			     __field(u32, qpn)
			     __string(status, ib_wc_status_msg(wc->status))),
	    TP_fast_assign(__assign_str(device);
			   __assign_str(reason);
			   __entry->qpn = wc->qp->qp_num;
			   __assign_str(status);),
	    TP_printk("%s qpn=%u %s: %s", __get_str(device), __entry->qpn,
		      __get_str(status), __get_str(reason))
);

#endif /* VERBENA_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE verbena_trace
#include <trace/define_trace.h>
