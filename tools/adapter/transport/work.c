// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/verbena_ring_wq.h>
#include <string.h>

#include "device/paging.h"
#include "transport/tso.h"
#include "transport/work.h"

#define PAYLOAD(op, segment, flags, count) \
	[VERBENA_OP_##op] = { #op, OP_PAYLOAD, segment, flags, 0, VERBENA_CNT_##count, true }
#define FETCH(op, segment, extension, count, has_data) \
	[VERBENA_OP_##op] = { #op, OP_FETCH, segment, 0, extension, VERBENA_CNT_##count, has_data }
#define LOCAL(op, size) \
	[VERBENA_OP_##op] = { #op, OP_LOCAL, .extension = (size) }

#define ATOMIC_EXT sizeof(struct verbena_atomic_ext)

const struct op_info op_infos[VERBENA_OP_COUNT] = {
	PAYLOAD(SEND, SEG_SEND, 0, TX_SENDS),
	PAYLOAD(SEND_IMM, SEG_SEND, SEG_IMM, TX_SENDS),
	PAYLOAD(SEND_INV, SEG_SEND, SEG_INV, TX_SENDS),
	PAYLOAD(WRITE, SEG_WRITE, 0, TX_WRITES),
	PAYLOAD(WRITE_IMM, SEG_WRITE, SEG_IMM, TX_WRITES),
	FETCH(READ, SEG_READ, 0, TX_READS, true),
	FETCH(READ_INV, SEG_READ, 0, TX_READS, true),
	FETCH(CMP_SWAP, SEG_CMP_SWAP, ATOMIC_EXT, TX_ATOMICS, true),
	FETCH(FETCH_ADD, SEG_FETCH_ADD, ATOMIC_EXT, TX_ATOMICS, true),
	FETCH(ATOMIC_WRITE, SEG_ATOMIC_WRITE, ATOMIC_EXT, TX_ATOMICS, false),
	FETCH(FLUSH, SEG_FLUSH, 0, TX_ATOMICS, false),
	LOCAL(LOCAL_INV, 0),
	LOCAL(REG_MR, sizeof(struct verbena_reg_ext)),
	LOCAL(BIND_MW1, sizeof(struct verbena_bind_ext)),
	LOCAL(BIND_MW2, sizeof(struct verbena_bind_ext)),
};

static bool is_inline(const struct work *work)
{
	return work->wqe.flags & VERBENA_SEND_INLINE;
}

static enum reason check_length(const struct work *work, const struct qp *qp, u64 length)
{
	u64 limit = VERBENA_MAX_MESSAGE;

	if (work->info->class == OP_FETCH) {
		if (work->info->segment_op != SEG_READ && length != sizeof(u64))
			return REASON_ATOMIC_LENGTH;
		if (work->wqe.num_sge > qp->dev->rules->max_read_sge)
			return REASON_BAD_WQE;
	}
	if (qp->type == VERBENA_QP_RAW && (work->wqe.flags & VERBENA_SEND_TSO))
		return tso_is_sound(&work->wqe, length, MAX_FRAME) ? REASON_NONE :
								     REASON_BAD_WQE;
	if (verbena_is_datagram(qp->type))
		limit = qp->dev->active_mtu;
	else if (qp->type == VERBENA_QP_RAW)
		limit = MAX_FRAME;
	return length > limit ? REASON_MESSAGE_TOO_LONG : REASON_NONE;
}

static enum reason load_data(struct work *work, const struct qp *qp, const u8 *entry,
			     u32 header)
{
	const struct verbena_sge *sges = (const void *)(work->bytes + header);
	u64 length = 0, size = work->wqe.num_sge * sizeof(*sges);

	if (is_inline(work))
		size = le32toh(work->wqe.length);
	if (unlikely(header + size > ring_stride(&qp->sq)) ||
	    (is_inline(work) ? work->info->class != OP_PAYLOAD :
			       work->wqe.num_sge > VERBENA_MAX_SGE))
		return REASON_BAD_WQE;
	for (u32 done = RING_LINE; done < header + size; done += RING_LINE)
		memcpy(work->bytes + done, entry + done, RING_LINE);
	/* The guest can still change the entry, so only the copy is checked and used. */
	barrier();

	if (is_inline(work))
		length = size;
	else
		for (unsigned int i = 0; i < work->wqe.num_sge; i++)
			length += le32toh(sges[i].length);
	work->data = sges;
	work->length = length;
	return check_length(work, qp, length);
}

enum reason work_load(struct work *work, const struct qp *qp, const void *entry)
{
	bool known;

	memcpy(work->bytes, entry, RING_LINE);
	barrier();
	known = work->wqe.op < VERBENA_OP_COUNT && (qp->ops & BIT(work->wqe.op));
	if (unlikely(!known))
		work->wqe.op = VERBENA_OP_SEND;
	work->info = &op_infos[work->wqe.op];
	work->length = 0;
	if (unlikely(!known))
		return REASON_BAD_OPCODE;
	if (!work->info->has_data)
		return REASON_NONE;
	return load_data(work, qp, entry, sizeof(work->wqe) +
			 (verbena_is_datagram(qp->type) ? sizeof(work->av) : work->info->extension));
}

enum reason work_data(struct work *work, const struct qp *qp, u32 offset, u32 length,
		      struct cursor *cursor)
{
	u32 access = work->info->class == OP_FETCH ? qp->dev->rules->read_sink_access : 0;

	if (!length || is_inline(work)) {
		*cursor = cursor_of_bytes(length ? (const u8 *)work->data + offset : work->bytes);
		return REASON_NONE;
	}
	*cursor = cursor_of_extents(&qp->dev->bus.dma, work->extents);
	return key_check_list(&qp->user, work->data, work->wqe.num_sge, offset, length, access,
			      work->extents);
}

enum reason work_resident_data(struct work *work, struct qp *qp, u32 offset, u32 length,
			       struct cursor *cursor)
{
	enum reason reason = work_data(work, qp, offset, length, cursor);

	if (unlikely(reason) || !cursor->dma)
		return reason;
	return pages_check(qp, work->extents, (struct page_use){
		.user = PAGES_FOR_REQUEST,
		.write = work->info->class == OP_FETCH,
		.length = length,
		.ahead = work->wqe.num_sge == 1 ? work->length - offset - length : 0,
	});
}

enum reason work_run_local(const struct work *work, const struct qp *qp)
{
	u32 key = le32toh(work->wqe.remote.key);
	u64 addr = le64toh(work->wqe.remote.addr);

	switch (work->wqe.op) {
	case VERBENA_OP_REG_MR:
		return key_register(&qp->user, key, addr, &work->reg);
	case VERBENA_OP_BIND_MW1:
		return key_bind(&qp->user, VERBENA_MR_WINDOW1, key, addr, &work->bind);
	case VERBENA_OP_BIND_MW2:
		return key_bind(&qp->user, VERBENA_MR_WINDOW2, key, addr, &work->bind);
	default:
		return key_invalidate(&qp->user, le32toh(work->wqe.invalidate_key));
	}
}
