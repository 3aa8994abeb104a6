/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Completion queues. A "source" is a work queue that completes on a CQ. The caller has one
 * lock for a CQ and its sources.
 *
 * A completion names its queue by a cookie, which is looked up in a hash table of that CQ's
 * own sources. So nothing that the adapter writes can lead to another CQ's queue, or to a
 * freed one.
 */
#ifndef RDMA_VERBENA_RING_CQ_H
#define RDMA_VERBENA_RING_CQ_H

#include <rdma/verbena_ring_wq.h>

/* With its control block, the smallest CQ fits in one page. */
#define VERBENA_MIN_CQE		32
#define VERBENA_MAX_CQ_BUCKETS	16384

/* A queue that completes on a CQ. The caller fills in all but @next and @key. */
struct verbena_cq_source {
	struct verbena_cq_source *next;
	__u32 key;
	__u32 qpn;			/* for the flushes of a dead adapter */
	struct verbena_wq *wq;		/* a QP's own queue, or else NULL and: */
	struct verbena_shared_rq *srq;
	void *owner;			/* returned with each completion */
	bool connected;			/* may receive a WRITE with immediate data */
};

struct verbena_cq_ring {
	struct verbena_ring ring;
	struct verbena_cq_source **buckets;
	const __u32 *dead;
	__u32 bucket_mask;
	__u32 flush_bucket;		/* where the last flush was found */
	__u32 refused;			/* entries that matched no request */
};

/* @cqe is a private copy, whose @op is in range and whose @byte_len fits the receive. */
struct verbena_completion {
	struct verbena_cqe cqe;
	__u64 wr_id;
	void *owner;
};

/* The CQ then holds verbena_shape_entries() completions. */
static inline int verbena_cq_size(struct verbena_ring_shape *shape, __u32 cqe,
				  const struct verbena_queue_limits *limits)
{
	if (!cqe || cqe > limits->max_cqe)
		return -EINVAL;
	*shape = verbena_ring_shape(cqe < VERBENA_MIN_CQE ? VERBENA_MIN_CQE : cqe,
				    sizeof(struct verbena_cqe));
	return 0;
}

static inline int verbena_cq_ring_init(struct verbena_cq_ring *cq, void *memory,
				       struct verbena_ring_shape shape, const __u32 *dead)
{
	verbena_ring_init(&cq->ring, memory, shape);
	cq->dead = dead;
	cq->bucket_mask = cq->ring.mask & (VERBENA_MAX_CQ_BUCKETS - 1);
	cq->flush_bucket = 0;
	cq->refused = 0;
	cq->buckets = verbena_table_alloc(cq->bucket_mask + 1, sizeof(struct verbena_cq_source *));
	return cq->buckets ? 0 : -ENOMEM;
}

static inline void verbena_cq_ring_cleanup(struct verbena_cq_ring *cq)
{
	verbena_table_free(cq->buckets);
}

/* A QP has one cookie for both of its queues, so the lowest bit of a key tells them apart. */
#define VERBENA_SOURCE_RECV	1U

static inline __u32 verbena_source_key(__u32 cookie, bool receives)
{
	return cookie << 1 | (receives ? VERBENA_SOURCE_RECV : 0);
}

static inline __u32 verbena_cqe_key(const struct verbena_cqe *cqe)
{
	return verbena_source_key(__le32_to_cpu(cqe->cookie), cqe->op >= VERBENA_OP_RECV);
}

/* @cookie is what the adapter was given for the QP or XRC SRQ. It need only be unique. */
static inline void verbena_cq_attach(struct verbena_cq_ring *cq, struct verbena_cq_source *source,
				     __u32 cookie, bool receives)
{
	struct verbena_cq_source **bucket;

	source->key = verbena_source_key(cookie, receives);
	bucket = &cq->buckets[source->key & cq->bucket_mask];
	source->next = *bucket;
	*bucket = source;
}

/* Moves the source to the front of its bucket, so that idle QPs do not slow down busy ones. */
static __always_inline struct verbena_cq_source *verbena_cq_find(struct verbena_cq_ring *cq,
								 __u32 key)
{
	struct verbena_cq_source **bucket = &cq->buckets[key & cq->bucket_mask];
	struct verbena_cq_source *source = *bucket, *before;

	if (verbena_likely(!source || source->key == key))
		return source;
	do {
		before = source;
		source = source->next;
	} while (source && source->key != key);
	if (source) {
		before->next = source->next;
		source->next = *bucket;
		*bucket = source;
	}
	return source;
}

/* The number of completions that wait to be polled. */
static inline __u32 verbena_cq_pending(const struct verbena_cq_ring *cq)
{
	__u32 count = 0;

	while (count <= cq->ring.mask && verbena_ring_peek_at(&cq->ring, cq->ring.index + count))
		count++;
	return count;
}

/*
 * To resize a CQ, call this with the new ring's @memory, tell the adapter, and if it agrees
 * call verbena_cq_resize_end(). The CQ must be neither polled nor armed in between.
 */
static inline void verbena_cq_resize_begin(const struct verbena_cq_ring *cq, void *memory,
					   struct verbena_ring_shape shape)
{
	struct verbena_ring_ctrl *ctrl = memory + verbena_shape_ctrl_offset(shape);

	ctrl->consumed = cq->ring.ctrl->consumed;
	memcpy(ctrl->arm, cq->ring.ctrl->arm, sizeof(ctrl->arm));
}

/* Copies the pending entries over. The adapter writes the new ring from the index after them. */
static inline void verbena_cq_resize_end(struct verbena_cq_ring *cq, void *memory,
					 struct verbena_ring_shape shape)
{
	__u32 index, end = cq->ring.index + verbena_cq_pending(cq);
	struct verbena_ring old = cq->ring;

	verbena_ring_move(&cq->ring, memory, shape);
	for (index = old.index; index != end; index++)
		memcpy(verbena_ring_entry(&cq->ring, index), verbena_ring_entry(&old, index),
		       sizeof(struct verbena_cqe));
}

/* Removes the completions of a queue that the adapter has reset or destroyed. */
static inline void verbena_cq_purge(struct verbena_cq_ring *cq, struct verbena_cq_source *source)
{
	struct verbena_ring *ring = &cq->ring;
	__u32 index = ring->index + verbena_cq_pending(cq), removed = 0;
	struct verbena_cqe *cqe, *to;
	struct verbena_slot slot;

	/* The adapter may be adding entries, so gaps are closed by moving older ones forward. */
	while (index-- != ring->index) {
		cqe = verbena_ring_entry(ring, index);
		if (verbena_cqe_key(cqe) == source->key) {
			if (source->srq)
				verbena_srq_complete(source->srq, __le32_to_cpu(cqe->index), &slot);
			removed++;
		} else if (removed) {
			to = verbena_ring_entry(ring, index + removed);
			*to = *cqe;
			to->stamp = __cpu_to_le32(verbena_stamp(index + removed));
		}
	}
	verbena_ring_consume(ring, removed);
}

/* Removes the source, and its completions that have not been polled. */
static inline void verbena_cq_detach(struct verbena_cq_ring *cq, struct verbena_cq_source *source)
{
	struct verbena_cq_source **link = &cq->buckets[source->key & cq->bucket_mask];

	verbena_cq_purge(cq, source);
	while (*link != source)
		link = &(*link)->next;
	*link = source->next;
}

/* Frees the request at @index, and the unsignalled ones before it. */
static __always_inline bool verbena_wq_complete(struct verbena_wq *wq, __u32 index,
						struct verbena_slot *slot)
{
	if (verbena_unlikely(index - wq->tail >= verbena_acquire(&wq->ring.index) - wq->tail))
		return false;
	*slot = *verbena_wq_slot(wq, index);
	verbena_release(&wq->tail, index + 1);
	return true;
}

/* Finds the request that @done->cqe names. Returns false if there is none. */
static __always_inline bool verbena_cq_match(struct verbena_cq_ring *cq,
					     struct verbena_completion *done)
{
	struct verbena_cqe *cqe = &done->cqe;
	struct verbena_cq_source *source = verbena_cq_find(cq, verbena_cqe_key(cqe));
	__u32 index = __le32_to_cpu(cqe->index);
	struct verbena_slot slot;

	if (verbena_unlikely(!source || cqe->op >= VERBENA_OP_COUNT))
		return false;
	if (source->wq ? !verbena_wq_complete(source->wq, index, &slot) :
			 !verbena_srq_complete(source->srq, index, &slot))
		return false;

	/* Only a WRITE with immediate data may report more bytes than the receive holds. */
	if (cqe->op >= VERBENA_OP_RECV &&
	    verbena_unlikely(__le32_to_cpu(cqe->byte_len) > slot.length) &&
	    !(cqe->op == VERBENA_OP_RECV_WRITE_IMM && source->connected)) {
		cqe->status = cqe->status ?: VERBENA_WC_GENERAL_ERR;
		cqe->byte_len = 0;
	}
	done->wr_id = slot.wr_id;
	done->owner = source->owner;
	return true;
}

/* Finds a source with a request to flush. By the verbs rules an SRQ's are never flushed. */
static inline struct verbena_cq_source *verbena_cq_unflushed(struct verbena_cq_ring *cq)
{
	struct verbena_cq_source *source;
	__u32 tries;

	for (tries = 0; tries <= cq->bucket_mask; tries++) {
		for (source = cq->buckets[cq->flush_bucket]; source; source = source->next)
			if (source->wq &&
			    source->wq->tail != verbena_acquire(&source->wq->ring.index))
				return source;
		cq->flush_bucket = (cq->flush_bucket + 1) & cq->bucket_mask;
	}
	return NULL;
}

/* For a dead adapter: returns the next entry that it wrote, or else makes a flush completion. */
static inline struct verbena_cqe *verbena_cq_next_when_dead(struct verbena_cq_ring *cq)
{
	struct verbena_cqe *cqe = verbena_ring_peek(&cq->ring);
	struct verbena_cq_source *source = cqe ? NULL : verbena_cq_unflushed(cq);

	if (!source)
		return cqe;
	cqe = verbena_ring_entry(&cq->ring, cq->ring.index);
	*cqe = (struct verbena_cqe){
		.stamp = __cpu_to_le32(verbena_stamp(cq->ring.index)),
		.cookie = __cpu_to_le32(source->key >> 1),
		.index = __cpu_to_le32(source->wq->tail),
		.op = source->key & VERBENA_SOURCE_RECV ? VERBENA_OP_RECV : VERBENA_OP_SEND,
		.status = VERBENA_WC_WR_FLUSH_ERR,
		.qpn = __cpu_to_le32(source->qpn),
	};
	return cqe;
}

/* Takes the next completion and frees its request. Returns false if there is none. */
static __always_inline bool verbena_cq_poll(struct verbena_cq_ring *cq,
					    struct verbena_completion *done)
{
	const struct verbena_cqe *cqe;
	__u32 refused = 0;

	do {
		cqe = verbena_ring_peek(&cq->ring);
		if (!cqe && verbena_unlikely(verbena_is_dead(cq->dead)))
			cqe = verbena_cq_next_when_dead(cq);
		if (!cqe)
			return false;

		done->cqe = *cqe;
		/* Before freeing the request, or a new one in its place could overrun the CQ. */
		verbena_ring_consume(&cq->ring, 1);
		if (verbena_likely(verbena_cq_match(cq, done)))
			return true;
		cq->refused++;
	} while (refused++ < cq->ring.mask);
	return false;
}

/* Asks for one notification. Returns true if a poll would now find something. */
static inline bool verbena_cq_arm(struct verbena_cq_ring *cq, bool solicited_only)
{
	return verbena_ring_arm(&cq->ring,
				solicited_only ? VERBENA_ARM_SOLICITED : VERBENA_ARM_NEXT) ||
	       (verbena_is_dead(cq->dead) && verbena_cq_unflushed(cq));
}

#endif /* RDMA_VERBENA_RING_CQ_H */
