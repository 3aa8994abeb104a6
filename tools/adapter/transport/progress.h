/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How far a QP has come and what it is waiting for, for "verbena status". */
#ifndef VERBENA_TRANSPORT_PROGRESS_H
#define VERBENA_TRANSPORT_PROGRESS_H

#include "device/qp.h"

struct queue_use {
	u32 posted;		/* requests that the adapter has not completed */
	u32 size;		/* 0 if the QP has no such queue */
};

struct qp_progress {
	u32 sq_psn;		/* the oldest that is not acknowledged, or else the next to send */
	u32 rq_psn;		/* the next one expected */
	struct queue_use sends;
	struct queue_use receives;	/* of its SRQ, if it has one */
	const char *waits_for;	/* static text, or NULL */
};

struct qp_progress qp_progress(struct qp *qp);

#endif
