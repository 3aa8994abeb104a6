/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM verbena

#if !defined(VERBENA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define VERBENA_TRACE_H

#include <linux/tracepoint.h>

#include "verbena.h"

const char *verbena_cmd_name(unsigned int op);
const char *verbena_event_name(unsigned int event);
const char *verbena_state_name(unsigned int state);

TRACE_EVENT(verbena_cmd,
	    TP_PROTO(const struct verbena_adapter *adapter, u16 op, u32 id, int err),
	    TP_ARGS(adapter, op, id, err),
	    TP_STRUCT__entry(__string(device, dev_name(adapter->bus_dev))
			     __string(op, verbena_cmd_name(op))
			     __field(u32, id)
			     __field(int, err)),
	    TP_fast_assign(__assign_str(device);
			   __assign_str(op);
			   __entry->id = id;
			   __entry->err = err;),
	    TP_printk("%s %s id=%u err=%d", __get_str(device), __get_str(op), __entry->id,
		      __entry->err)
);

TRACE_EVENT(verbena_async_event,
	    TP_PROTO(const struct verbena_adapter *adapter, u32 event, u32 id),
	    TP_ARGS(adapter, event, id),
	    TP_STRUCT__entry(__string(device, dev_name(adapter->bus_dev))
			     __string(event, verbena_event_name(event))
			     __field(u32, id)),
	    TP_fast_assign(__assign_str(device);
			   __assign_str(event);
			   __entry->id = id;),
	    TP_printk("%s %s id=%u", __get_str(device), __get_str(event), __entry->id)
);

TRACE_EVENT(verbena_qp_transition,
	    TP_PROTO(const struct ib_qp *qp, u8 from, u8 to, int mask, int err),
	    TP_ARGS(qp, from, to, mask, err),
	    TP_STRUCT__entry(__string(device, dev_name(qp->device->dev.parent))
			     __field(u32, qpn)
			     __string(from, verbena_state_name(from))
			     __string(to, verbena_state_name(to))
			     __field(int, mask)
			     __field(int, err)),
	    TP_fast_assign(__assign_str(device);
			   __entry->qpn = qp->qp_num;
			   __assign_str(from);
			   __assign_str(to);
			   __entry->mask = mask;
			   __entry->err = err;),
	    TP_printk("%s qpn=%u %s -> %s mask=%#x err=%d", __get_str(device), __entry->qpn,
		      __get_str(from), __get_str(to), __entry->mask, __entry->err)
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
