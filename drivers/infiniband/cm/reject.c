// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reject reasons: which table applies, and the line for the log. */

#include <linux/export.h>
#include <linux/seq_buf.h>
#include <rdma/ib_cm.h>
#include <rdma/verbena_reject_table.h>

#include "reject.h"

/* How much private data of an unknown format the log line shows. */
#define DATA_BYTES_SHOWN	16

enum verbena_cm_transport verbena_cm_transport(const struct rdma_cm_id *id)
{
	if (!id || !id->device || !rdma_is_port_valid(id->device, id->port_num))
		return VERBENA_CM_NO_DEVICE;
	if (rdma_protocol_iwarp(id->device, id->port_num))
		return VERBENA_CM_IWARP;
	if (rdma_protocol_roce(id->device, id->port_num))
		return VERBENA_CM_ROCE;
	return VERBENA_CM_IB;
}

void verbena_cm_data_set(struct verbena_cm_data *data, const void *bytes, u8 len)
{
	memset(data, 0, sizeof(*data));
	if (!bytes)
		return;
	data->len = len;
	memcpy(data->bytes, bytes, len);
}

const struct verbena_reject_reason *verbena_reject_lookup(enum verbena_cm_transport transport,
							  int reason)
{
	if (transport == VERBENA_CM_IWARP || (transport == VERBENA_CM_NO_DEVICE && reason < 0))
		return verbena_reject_find(verbena_errno_reasons, reason);
	return verbena_reject_find(verbena_ib_reasons, reason);
}
EXPORT_SYMBOL(verbena_reject_lookup);

const char *verbena_ibcm_reject_msg(int reason)
{
	return verbena_reject_lookup(VERBENA_CM_IB, reason)->name;
}
EXPORT_SYMBOL(verbena_ibcm_reject_msg);

const char *verbena_iwcm_reject_msg(int reason)
{
	return verbena_reject_lookup(VERBENA_CM_IWARP, reason)->name;
}
EXPORT_SYMBOL(verbena_iwcm_reject_msg);

const char *verbena_rdma_reject_msg(struct rdma_cm_id *id, int reason)
{
	return verbena_reject_lookup(verbena_cm_transport(id), reason)->name;
}
EXPORT_SYMBOL(verbena_rdma_reject_msg);

/* An iWARP driver may report an application's refusal with either errno. */
static bool may_be_from_consumer(const struct verbena_reject *reject)
{
	return reject->event == RDMA_CM_EVENT_REJECTED &&
	       (reject->transport == VERBENA_CM_IWARP ||
		reject->reason == IB_CM_REJ_CONSUMER_DEFINED);
}

static int len_without_padding(const struct verbena_cm_data *data)
{
	int len = data->len;

	while (len && !data->bytes[len - 1])
		len--;
	return len;
}

static void format_line(struct verbena_reject *reject, const char *protocol_name)
{
	static const char * const transports[] = {
		[VERBENA_CM_NO_DEVICE]	= "",
		[VERBENA_CM_IB]		= " on InfiniBand",
		[VERBENA_CM_ROCE]	= " on RoCE",
		[VERBENA_CM_IWARP]	= " on iWARP",
	};
	int len = len_without_padding(&reject->data);
	struct seq_buf line;

	seq_buf_init(&line, reject->line, sizeof(reject->line));
	seq_buf_printf(&line, "%s%s, status %d (%s): ", rdma_event_msg(reject->event),
		       transports[reject->transport], reject->reason, reject->row->name);

	if (protocol_name)
		seq_buf_printf(&line, "%s status %d: %s", protocol_name, reject->protocol_status,
			       reject->protocol_msg);
	else
		seq_buf_printf(&line, "%s; %s", reject->row->cause, reject->row->check);

	if (len && !protocol_name)
		seq_buf_printf(&line, "; private data %*phN%s", min(len, DATA_BYTES_SHOWN),
			       reject->data.bytes, len > DATA_BYTES_SHOWN ? "..." : "");
	else if (!len && reject->reason == IB_CM_REJ_CONSUMER_DEFINED)
		seq_buf_printf(&line, "; %s", "it gave no reason");

	seq_buf_printf(&line, " (%pe, %s)", ERR_PTR(reject->error),
		       reject->retry ? "a retry may help" : "a retry will not help");
	seq_buf_str(&line);
}

void verbena_reject_explain(struct verbena_reject *reject, enum verbena_cm_protocol protocol)
{
	const char *protocol_name = NULL;

	if (reject->event == RDMA_CM_EVENT_REJECTED)
		reject->row = verbena_reject_lookup(reject->transport, reject->reason);
	else
		reject->row = verbena_reject_find(verbena_errno_reasons, reject->reason);

	reject->error = reject->row->error;
	reject->retry = reject->row->retry;
	reject->protocol_status = 0;
	reject->protocol_msg = NULL;

	/* Keep an errno that is not in the table: it says more than the default row's. */
	if (!reject->row->reason && reject->reason < 0 && reject->reason >= -MAX_ERRNO)
		reject->error = reject->reason;

	if (may_be_from_consumer(reject) && len_without_padding(&reject->data)) {
		/* Only an application sends private data, so this is a refusal on iWARP too. */
		reject->error = -ECONNREFUSED;
		reject->retry = false;
		protocol_name = verbena_reject_read_data(reject, protocol);
	}
	format_line(reject, protocol_name);
}

int verbena_reject_decode(struct verbena_reject *reject, struct rdma_cm_id *id,
			  const struct rdma_cm_event *event, enum verbena_cm_protocol protocol)
{
	switch (event->event) {
	case RDMA_CM_EVENT_REJECTED:
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		break;
	default:
		return -EINVAL;
	}

	reject->event = event->event;
	reject->transport = verbena_cm_transport(id);
	reject->reason = event->status;
	verbena_cm_data_set(&reject->data, event->param.conn.private_data,
			    event->param.conn.private_data_len);
	verbena_reject_explain(reject, protocol);
	return 0;
}
EXPORT_SYMBOL(verbena_reject_decode);
