/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM verbena

#if !defined(VERBENA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define VERBENA_TRACE_H

#include <linux/tracepoint.h>

#include "verbena.h"

/* Long enough for a bus device's name, and for any name that the functions below return. */
#define VERBENA_TRACE_NAME	24
#define VERBENA_TRACE_STATUS	40

const char *verbena_cmd_name(unsigned int op);
const char *verbena_event_name(unsigned int event);
const char *verbena_state_name(unsigned int state);
const char *verbena_attr_name(unsigned int bit);
const char *verbena_op_name(unsigned int op);
u64 verbena_sg_length(const struct ib_sge *sges, int count);
u64 verbena_send_length(const struct ib_send_wr *wr, enum verbena_op op);

TRACE_EVENT(verbena_cmd,
	    TP_PROTO(const struct verbena_adapter *adapter, u16 op, u32 id, int err),
	    TP_ARGS(adapter, op, id, err),
	    TP_STRUCT__entry(__array(char, device, VERBENA_TRACE_NAME)
			     __array(char, op, VERBENA_TRACE_NAME)
			     __field(u32, id)
			     __field(int, err)),
	    TP_fast_assign(strscpy(__entry->device, dev_name(adapter->bus_dev));
			   strscpy(__entry->op, verbena_cmd_name(op));
			   __entry->id = id;
			   __entry->err = err;),
	    TP_printk("%s %s id=%u err=%d", __entry->device, __entry->op, __entry->id, __entry->err)
);

TRACE_EVENT(verbena_async_event,
	    TP_PROTO(const struct verbena_adapter *adapter, u32 event, u32 id),
	    TP_ARGS(adapter, event, id),
	    TP_STRUCT__entry(__array(char, device, VERBENA_TRACE_NAME)
			     __array(char, event, VERBENA_TRACE_NAME)
			     __field(u32, id)),
	    TP_fast_assign(strscpy(__entry->device, dev_name(adapter->bus_dev));
			   strscpy(__entry->event, verbena_event_name(event));
			   __entry->id = id;),
	    TP_printk("%s %s id=%u", __entry->device, __entry->event, __entry->id)
);

TRACE_EVENT(verbena_qp_transition,
	    TP_PROTO(const struct ib_qp *qp, u8 from, u8 to, int mask, int err),
	    TP_ARGS(qp, from, to, mask, err),
	    TP_STRUCT__entry(__array(char, device, VERBENA_TRACE_NAME)
			     __field(u32, qpn)
			     __array(char, from, VERBENA_TRACE_NAME)
			     __array(char, to, VERBENA_TRACE_NAME)
			     __field(int, mask)
			     __field(int, err)),
	    TP_fast_assign(strscpy(__entry->device, dev_name(qp->device->dev.parent));
			   __entry->qpn = qp->qp_num;
			   strscpy(__entry->from, verbena_state_name(from));
			   strscpy(__entry->to, verbena_state_name(to));
			   __entry->mask = mask;
			   __entry->err = err;),
	    TP_printk("%s qpn=%u %s -> %s mask=%#x err=%d", __entry->device, __entry->qpn,
		      __entry->from, __entry->to, __entry->mask, __entry->err)
);

TRACE_EVENT(verbena_post_send,
	    TP_PROTO(const struct ib_qp *qp, const struct ib_send_wr *wr, enum verbena_op op),
	    TP_ARGS(qp, wr, op),
	    TP_STRUCT__entry(__array(char, device, VERBENA_TRACE_NAME)
			     __array(char, op, VERBENA_TRACE_NAME)
			     __field(u64, wr_id)
			     __field(u64, length)
			     __field(u32, qpn)
			     __field(int, flags)),
	    TP_fast_assign(strscpy(__entry->device, dev_name(qp->device->dev.parent));
			   strscpy(__entry->op, verbena_op_name(op));
			   __entry->wr_id = wr->wr_id;
			   __entry->length = verbena_send_length(wr, op);
			   __entry->qpn = qp->qp_num;
			   __entry->flags = wr->send_flags;),
	    TP_printk("%s qpn=%u wr_id=%#llx %s length=%llu flags=%s", __entry->device,
		      __entry->qpn, __entry->wr_id, __entry->op, __entry->length,
		      __print_flags(__entry->flags, "|", { 1, "FENCE" }, { 2, "SIGNALED" },
				    { 4, "SOLICITED" }, { 8, "INLINE" }))
);

DECLARE_EVENT_CLASS(verbena_receive,
		    TP_PROTO(const struct ib_device *ibdev, u32 queue, const struct ib_recv_wr *wr),
		    TP_ARGS(ibdev, queue, wr),
		    TP_STRUCT__entry(__array(char, device, VERBENA_TRACE_NAME)
				     __field(u64, wr_id)
				     __field(u64, length)
				     __field(u32, queue)),
		    TP_fast_assign(strscpy(__entry->device, dev_name(ibdev->dev.parent));
				   __entry->wr_id = wr->wr_id;
				   __entry->length = verbena_sg_length(wr->sg_list, wr->num_sge);
				   __entry->queue = queue;),
		    TP_printk("%s queue=%u wr_id=%#llx length=%llu", __entry->device,
			      __entry->queue, __entry->wr_id, __entry->length)
);

DEFINE_EVENT(verbena_receive, verbena_post_recv,
	     TP_PROTO(const struct ib_device *ibdev, u32 queue, const struct ib_recv_wr *wr),
	     TP_ARGS(ibdev, queue, wr)
);

DEFINE_EVENT(verbena_receive, verbena_post_srq_recv,
	     TP_PROTO(const struct ib_device *ibdev, u32 queue, const struct ib_recv_wr *wr),
	     TP_ARGS(ibdev, queue, wr)
);

TRACE_EVENT(verbena_completion,
	    TP_PROTO(const struct ib_wc *wc, enum verbena_op op),
	    TP_ARGS(wc, op),
	    TP_STRUCT__entry(__array(char, device, VERBENA_TRACE_NAME)
			     __array(char, op, VERBENA_TRACE_NAME)
			     __array(char, status, VERBENA_TRACE_STATUS)
			     __field(u64, wr_id)
			     __field(u32, qpn)
			     __field(u32, byte_len)),
	    TP_fast_assign(strscpy(__entry->device, dev_name(wc->qp->device->dev.parent));
			   strscpy(__entry->op, verbena_op_name(op));
			   strscpy(__entry->status, ib_wc_status_msg(wc->status));
			   __entry->wr_id = wc->wr_id;
			   __entry->qpn = wc->qp->qp_num;
			   __entry->byte_len = wc->byte_len;),
	    TP_printk("%s qpn=%u wr_id=%#llx %s byte_len=%u %s", __entry->device, __entry->qpn,
		      __entry->wr_id, __entry->op, __entry->byte_len, __entry->status)
);

TRACE_EVENT(verbena_completion_error,
	    TP_PROTO(const struct ib_wc *wc),
	    TP_ARGS(wc),
	    TP_STRUCT__entry(__array(char, device, VERBENA_TRACE_NAME)
			     __array(char, status, VERBENA_TRACE_STATUS)
			     __field(u32, qpn)
			     __field(u32, vendor_err)),
	    TP_fast_assign(strscpy(__entry->device, dev_name(wc->qp->device->dev.parent));
			   strscpy(__entry->status, ib_wc_status_msg(wc->status));
			   __entry->qpn = wc->qp->qp_num;
			   __entry->vendor_err = wc->vendor_err;),
	    TP_printk("%s qpn=%u %s: vendor_err=%u", __entry->device, __entry->qpn,
		      __entry->status, __entry->vendor_err)
);

#endif /* VERBENA_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE verbena_trace
#include <trace/define_trace.h>
