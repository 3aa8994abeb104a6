/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The adapter's checked copy of a send work request. */
#ifndef VERBENA_TRANSPORT_WORK_H
#define VERBENA_TRANSPORT_WORK_H

#include "device/qp.h"
#include "transport/segment.h"

/* With an Ethernet header and two VLAN tags. */
#define MAX_FRAME		(VERBENA_MAX_ETH_MTU + 22)

enum op_class {
	OP_PAYLOAD,		/* carries local data to the peer */
	OP_FETCH,		/* has a response of its own, and counts towards the read depth */
	OP_LOCAL,		/* sends nothing */
};

struct op_info {
	const char *name;
	u8 class;		/* enum op_class */
	u8 segment_op;
	u8 last_flags;		/* enum segment_flags */
	u8 extension;		/* its size */
	u8 counter;
	bool has_data;		/* a scatter list, or inline bytes */
};

extern const struct op_info op_infos[VERBENA_OP_COUNT];

struct work {
	union {
		struct {
			struct verbena_send_wqe wqe;
			union {
				struct verbena_av av;
				struct verbena_atomic_ext atomic;
				struct verbena_reg_ext reg;
				struct verbena_bind_ext bind;
			};
		};
		u8 bytes[BIT(VERBENA_MAX_LOG_STRIDE)];
	};
	const struct op_info *info;
	const void *data;	/* the scatter list or the inline bytes, in @bytes */
	u32 length;		/* of the local data */
	struct extent extents[VERBENA_MAX_SGE];
};

/*
 * Copies and checks @entry. Returns REASON_NONE, or why it is bad; work->wqe.op is
 * one of the send queue's in either case.
 */
enum reason work_load(struct work *work, const struct qp *qp, const void *entry);
/* Checks the keys of a part of the local data, and points @cursor at it. */
enum reason work_data(struct work *work, const struct qp *qp, u32 offset, u32 length,
		      struct cursor *cursor);
/* The same, and then the part's pages: see pages_check(). */
enum reason work_resident_data(struct work *work, struct qp *qp, u32 offset, u32 length,
			       struct cursor *cursor);
/* Runs a request of class OP_LOCAL. */
enum reason work_run_local(const struct work *work, const struct qp *qp);

#endif
