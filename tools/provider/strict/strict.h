/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The provider's half of strict mode, which checks what only the process knows. A context on a
 * strict port gets a second set of operations, which wrap the plain ones.
 *
 * One mutex in each context guards everything here. It is taken after a send queue's lock and
 * before any other, and is never held while the program's own code runs.
 */
#ifndef VERBENA_PROVIDER_STRICT_H
#define VERBENA_PROVIDER_STRICT_H

#include <rdma/verbena_hw_strict.h>

#include "../provider.h"

#define MSEC			1000000ULL	/* ns */
#define STACK_DEPTH		12
#define SITE_DEPTH		4
#define MAX_WRAPPER_FRAME	1024	/* bytes */
#define MAX_REMEMBERED		256

/* Addresses in the process. Empty for memory that has none, such as a dma-buf. */
struct range {
	uint8_t *start;
	uint8_t *end;
};

/* Return addresses, innermost first. */
struct stack {
	int depth;
	void *frames[STACK_DEPTH];
};

/* The innermost return addresses of a call on the data path. Those not known are NULL. */
struct site {
	void *frames[SITE_DEPTH];
};

/* A work request as a report names it. */
struct request_id {
	struct site site;
	uint64_t wr_id;
};

struct strict_context {
	struct verbena_context *context;
	struct list_node node;
	pthread_mutex_t lock;
	struct list_head qps;
	struct list_head cqs;
	struct list_head rqs;

	struct list_head sending;	/* QPs that may have requests in flight */
	bool holding;			/* some of those have not been released */
	uint32_t holds;			/* how often @holding has been set */
	unsigned int slow_waits;	/* for the adapter, which ran out of time */
	bool must_release;		/* the adapter has no timer for some of them */
	unsigned int overdue_releases;	/* of those, by the watcher */
	uint32_t hold_at_tick;		/* @holds when the watcher last looked */
	uint64_t hold_start;
	unsigned int prompt_releases;	/* in a row */
	bool deferring;			/* this hold's doorbells wait for its release */
	uint64_t defer_after;		/* no hold that starts earlier does that */

	void *regions;			/* a tsearch() tree, by lkey */
	struct region *last_region;
	void *receives;			/* a tsearch() tree of disjoint ranges */
	int64_t spare_bytes;		/* that may be summed or poisoned */

	/* The reports that have been made, so that a repeat costs little. */
	struct remembered {
		enum verbena_rule rule;
		bool suppressed;
		uintptr_t posted;
		uintptr_t call;
	} remembered[MAX_REMEMBERED];

	pid_t pid;			/* of the process that has @watcher */
	pthread_t watcher;
	pthread_cond_t stop;
	bool stopping;
};

/* An MR of the process's own memory. */
struct region {
	uint32_t lkey;
	uint32_t handle;
	uint64_t iova;
	struct range range;
	bool writable;
	bool intact;			/* every page was in place at @remaps */
	uint32_t remaps;		/* the status page's count at the last check */
	struct stack registered;
	unsigned int receives;		/* scatter entries of posted receives */
};

struct strict_send {
	struct request_id id;
	uint32_t index;
	uint32_t op_bit;
	uint32_t remaps;		/* the status page's count when it was posted */
	bool signaled;
	bool marked;			/* for a sanitizer */
	struct range hull;		/* covers all of its local data */
};

/* What a completion leads to. An XRC SRQ's has no QP. */
struct strict_owner {
	struct strict_qp *qp;
	struct strict_rq *rq;
};

/* A QP's receive queue or an SRQ. */
struct strict_rq {
	struct strict_context *strict;
	struct list_node node;
	struct strict_owner owner;	/* with no QP, for an SRQ */
	uint32_t size;
	struct strict_receive **receives;	/* by tag, modulo @size */
	bool gets_datagrams;
	bool gets_writes;		/* a WRITE with immediate data has used one */
	uint32_t async_events;		/* of an SRQ, that the program has read */
};

struct strict_qp {
	struct strict_context *strict;
	struct verbena_qp *qp;
	struct list_node node;
	bool signal_all;
	struct {
		int (*wr_complete)(struct ibv_qp_ex *qp);
		void (*wr_set_inline_data)(struct ibv_qp_ex *qp, void *addr, size_t length);
		void (*wr_set_inline_data_list)(struct ibv_qp_ex *qp, size_t count,
						const struct ibv_data_buf *pieces);
	} plain;
	struct strict_owner owner;
	uint32_t async_events;		/* that the program has read */
	uint32_t reports;		/* the adapter's word, when they were last fetched */

	struct strict_send *sends;
	struct list_node sending_node;
	bool is_sending;
	bool has_posted;		/* since the last RESET */
	/* Each of these is the ring index past the last such request. */
	uint32_t posted;
	uint32_t released;
	uint32_t fenced;
	uint32_t fetched;		/* a READ or an atomic */
	uint32_t retired;		/* its completion, or a later one, has been polled */
	uint32_t signaled;		/* how many from @retired on are */
	uint32_t last_wake;		/* the adapter's wake count at the last release */
	bool owes_doorbell;		/* a post has left it to the release */
	uint8_t *last_source;

	struct strict_rq rq;
};

struct strict_cq {
	struct strict_context *strict;
	struct verbena_cq *cq;
	struct list_node node;
	bool ignores_overrun;
	uint32_t signaled;		/* sends that will complete here */
	int (*plain_start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	int (*plain_next_poll)(struct ibv_cq_ex *cq);

	uint32_t empty_polls;
	uint32_t hold;			/* the context's @holds at the last empty poll */
	uint32_t polls_in_hold;

	bool armed;
	bool solicited_only;
	bool ever_armed;
	struct site arm_site;
	uint64_t unattended;		/* how long it has held completions without a poll, in ns */
	uint32_t comp_events;		/* that the program has read */
	uint32_t async_events;
};

static inline struct strict_context *strict_of(struct ibv_context *context)
{
	return to_context(context)->strict;
}

static inline void strict_lock(struct strict_context *strict)
{
	pthread_mutex_lock(&strict->lock);
}

static inline void strict_unlock(struct strict_context *strict)
{
	pthread_mutex_unlock(&strict->lock);
}

static inline size_t range_length(struct range range)
{
	return range.end - range.start;
}

static inline bool ranges_overlap(struct range a, struct range b)
{
	return a.start < b.end && b.start < a.end && a.start != a.end && b.start != b.end;
}

/* Ring indices wrap. */
static inline bool is_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

/*
 * Unwinding the stack at every post would be too slow. The return address is enough if the
 * caller has inlined ibv_post_send(). Built without optimisation it has not, but then the small
 * functions of the verbs' headers have frame pointers, which lead to the program's own code.
 */
static inline struct site site_of_frame(void *const *frame)
{
	struct site site = {};

	for (int i = 0; i < SITE_DEPTH; i++) {
		void *const *outer = frame[0];

		site.frames[i] = frame[1];
		if ((uintptr_t)outer - (uintptr_t)frame - 1 >= MAX_WRAPPER_FRAME ||
		    (uintptr_t)outer % sizeof(void *))
			break;
		frame = outer;
	}
	return site;
}

#define CALL_SITE		site_of_frame(__builtin_frame_address(0))

extern const struct verbs_context_ops strict_cq_ops;
extern const struct verbs_context_ops strict_event_ops;
extern const struct verbs_context_ops strict_qp_ops;
extern const struct verbs_context_ops strict_receive_ops;
extern const struct verbs_context_ops strict_region_ops;
extern const struct verbs_context_ops strict_send_ops;
extern const struct verbs_context_ops strict_srq_ops;

/* Unless it says otherwise, each function below is called with the context's lock held. */

/* context.c */
uint64_t strict_now(void);
/* Whether there is time to sum or poison @length bytes in full. */
bool strict_afford(struct strict_context *strict, uint64_t length);
/* Calls @visit for each strict context of this process. Called with no lock held. */
void strict_for_each_context(void (*visit)(struct strict_context *strict, void *data), void *data);

/* report.c */
struct finding {
	enum verbena_rule rule;
	struct strict_qp *qp;		/* any of these three may be left out */
	const struct request_id *request;
	const struct stack *call;
};

/* Returns false if the report is suppressed. */
bool strict_report(struct strict_context *strict, const struct finding *finding,
		   const char *format, ...) __attribute__((format(printf, 3, 4), cold));
/* Adds the wr_id and source line to what the adapter has found on a QP. */
void strict_fetch_reports(struct strict_qp *qp);

static inline void strict_check_for_reports(struct strict_qp *qp)
{
	if (verbena_unlikely(verbena_load(&qp->qp->sq.wq.ring.ctrl->reports) != qp->reports))
		strict_fetch_reports(qp);
}

/* symbols.c. These need no lock. */
void stack_capture(struct stack *stack);
/* Names the innermost place in @stack that is the program's, and not the verbs libraries'. */
void stack_describe(const struct stack *stack, struct verbena_site *site);
struct stack stack_of(const struct site *site);

/* region.c */
enum memory_state {
	MEMORY_USABLE,			/* the provider may use it as the device may */
	MEMORY_OFF_LIMITS,
	MEMORY_STALE,			/* it is no longer what was registered */
};

/* A scatter entry's memory. Both members are empty if the key or the bounds are wrong. */
struct piece {
	struct region *region;
	struct range range;
};

struct piece strict_resolve(struct strict_context *strict, uint32_t lkey, uint64_t addr,
			    uint32_t length);
enum memory_state strict_memory_state(struct strict_context *strict, struct piece piece);
/* Returns whether the memory is usable, after reporting @request if it is stale. */
bool strict_check_memory(struct strict_context *strict, struct piece piece, struct strict_qp *qp,
			 const struct request_id *request);
void strict_free_regions(struct strict_context *strict);

/* post.c */
void strict_wrap_builders(struct strict_qp *qp, struct ibv_qp_ex *ibv);

/* send.c */
/* Checks and records the entry at qp->posted. */
void strict_note_send(struct strict_qp *qp, const struct site *site);
/* Called without the lock, before inline data is copied. */
void strict_check_inline(struct strict_qp *qp, void *addr, size_t length, uint64_t wr_id,
			 const struct site *site);

/* release.c */
void strict_sends_reset(struct strict_qp *qp);
/* Takes a sanitizer's marks off the requests that may use @range. */
void strict_unmark_sends(struct strict_qp *qp, struct range range);
/* For a request that is about to be committed. The send queue's lock is held too. */
void strict_hold(struct strict_qp *qp);
/* Lets the adapter begin every request that has been posted in the context. */
void strict_release(struct strict_context *strict);
/* Ends a hold that only the provider can end, when the program has not done so. */
void strict_release_overdue(struct strict_context *strict);
void strict_send_completed(struct strict_qp *qp, uint32_t index);

/* flight.c */
static inline struct strict_send *strict_send_at(const struct strict_qp *qp, uint32_t index)
{
	return &qp->sends[index & qp->qp->sq.wq.ring.mask];
}

/* The ring index that one of the adapter's counts stands for. */
#define adapter_index(record, field) \
	(VERBENA_RING_START + verbena_load(&(record)->qp->sq.wq.ring.ctrl->field))

#define OPS_FETCH		(VERBENA_OPS_READ | VERBENA_OPS_ATOMIC)

/* Fills @pieces, which has room for VERBENA_MAX_SGE, and returns their number. */
unsigned int strict_send_pieces(struct strict_qp *qp, uint32_t index, struct piece *pieces);
/* Whether its send queue is being worked on, and not flushed. */
bool strict_qp_is_live(const struct strict_qp *qp);

struct send_match {
	struct strict_qp *qp;		/* NULL if there was too much in flight to look through */
	uint32_t index;
	bool pending;			/* the adapter has yet to complete it */
};

/*
 * Finds the latest request among @ops that uses @range. One that carries data counts until the
 * adapter has completed it, and a READ or an atomic until the program has polled it.
 */
bool strict_find_send(struct strict_context *strict, struct range range, uint32_t ops,
		      struct send_match *match);
/* Finds a request that still needs the MR. It may drop the lock for a while. */
bool strict_find_user(struct strict_context *strict, uint32_t lkey, struct send_match *match);
/* Waits a bounded time until @done says so, and drops the lock between the calls. */
bool strict_await(struct strict_context *strict, bool (*done)(void *data), void *data);
bool strict_sends_are_done(struct strict_context *strict);
/* The QP is about to stop, so now is the latest that its requests can run. It drops the lock. */
void strict_finish_sends(struct strict_qp *qp);
void strict_forget_idle_senders(struct strict_context *strict);

/* srq.c */
/* Called without the lock. @size is a power of two. */
int strict_rq_init(struct strict_rq *rq, struct strict_context *strict, uint32_t size);
void strict_rq_cleanup(struct strict_rq *rq);

/* receive.c */
int strict_rq_resize(struct strict_rq *rq, uint32_t size);
/* Forgets the receives that a QP's reset took away: all of them, unless they are @srq's. */
void strict_rq_purge(struct strict_rq *rq, struct verbena_shared_rq *srq);
const struct request_id *strict_receive_id(const struct strict_rq *rq, uint32_t tag);
void strict_receive_completed(struct strict_rq *rq, struct strict_qp *qp,
			      const struct verbena_cqe *cqe);
/* The program uses @range for something else too. Returns whether a receive is posted there. */
bool strict_share_receives(struct strict_context *strict, struct range range);
void strict_rq_deregister(struct strict_rq *rq, const struct region *region,
			  const struct stack *call);
void strict_receives_freed(struct strict_context *strict, struct range range);

/* events.c */
/* Returns once an object's events have been acknowledged. Called without the lock. */
void strict_await_acks(struct strict_context *strict, struct strict_qp *qp, const char *ack_call,
		       pthread_mutex_t *mutex, uint32_t *acknowledged, const uint32_t *read);
/* Looks for a lost wake-up. The watcher calls it, @elapsed ns after the last time. */
void strict_check_sleepers(struct strict_context *strict, uint64_t elapsed);

/* cq.c */
/* Finds the QP and request of a CQ's oldest completion. Returns false if there is none. */
bool strict_cq_oldest(struct strict_cq *cq, struct finding *finding);

/* sleepers.c. It needs no lock. */
enum sleep {
	SLEEP_NONE,
	SLEEP_IN_READ,			/* in ibv_get_cq_event() itself */
	SLEEP_IN_POLL,			/* in poll(), select() or epoll_wait() */
};

enum sleep thread_sleeping_on(int fd, pid_t *thread);

/* poison.c. These need no lock. */
void range_poison(struct range range);
/* Puts @saved back wherever the range, from byte @first on, still holds poison. */
void range_restore(struct range range, const uint8_t *saved, size_t first);

/* sanitizer.c. These need no lock. */
/* Whether AddressSanitizer or Valgrind is watching, and is told of send buffers too. */
extern bool sanitizer_active, sanitizer_marks_sends;
void sanitizer_init(void);
/* Makes it an error for the program to touch the range, or ends that. */
void sanitizer_mark(struct range range);
void sanitizer_unmark(struct range range);

#endif /* VERBENA_PROVIDER_STRICT_H */
