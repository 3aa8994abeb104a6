// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Threads that share queues, thread domains, and the absence of system calls. */
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "fixture.h"

#define THREADS		4
#define MESSAGES	(THREADS * 4000)

/* cmocka's assertions work on the main thread only, so the others just count. */
struct shared {
	struct end *end;
	atomic_uint next, sent, received, failures;
	atomic_uchar send_seen[MESSAGES], receive_seen[MESSAGES];
	atomic_bool stop;
};

static bool poll_both(struct shared *shared)
{
	struct ibv_recv_wr recv = {}, *bad;
	struct ibv_wc wcs[4];
	int count = ibv_poll_cq(shared->end->cq, ARRAY_SIZE(wcs), wcs);

	for (struct ibv_wc *wc = wcs; wc < wcs + count; wc++) {
		if (wc->status) {
			shared->failures++;
		} else if (wc->opcode == IBV_WC_SEND) {
			shared->send_seen[wc->wr_id % MESSAGES]++;
			shared->sent++;
		} else {
			shared->receive_seen[wc->imm_data % MESSAGES]++;
			shared->received++;
			shared->failures += !!(shared->end->peer->options.srq ?
				ibv_post_srq_recv(shared->end->peer->options.srq, &recv, &bad) :
				ibv_post_recv(shared->end->peer->qp, &recv, &bad));
		}
	}
	return count;
}

static void post_and_poll(struct shared *shared, int (*when_idle)(void))
{
	struct ibv_send_wr wr = request(shared->end, IBV_WR_SEND_WITH_IMM, NULL, 0), *bad;

	wr.wr_id = shared->next++;
	while ((shared->sent < MESSAGES || shared->received < MESSAGES) && !shared->failures &&
	       !shared->stop) {
		wr.imm_data = wr.wr_id;
		if (wr.wr_id < MESSAGES && !ibv_post_send(shared->end->qp, &wr, &bad))
			wr.wr_id = shared->next++;
		else if (!poll_both(shared) && when_idle)
			when_idle();
	}
}

static void *share_the_queues(void *shared)
{
	post_and_poll(shared, sched_yield);
	return NULL;
}

/* From here on, any system call but read, write and exit ends the thread. */
static void *work_without_system_calls(void *shared)
{
	if (!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)) {
		ibv_req_notify_cq(((struct shared *)shared)->end->cq, 1);
		post_and_poll(shared, NULL);
	}
	syscall(SYS_exit, 0);
	return NULL;
}

static void run_threads(int count, void *(*work)(void *shared), struct ibv_srq *srq)
{
	struct shared *shared = test_calloc(1, sizeof(*shared));
	struct ibv_cq *cq = new_cq(2048);
	pthread_t threads[THREADS];
	struct timespec deadline;

	shared->end = new_end(OPTIONS(.cq = cq, .depth = 256));
	connect_ends(shared->end,
		     new_end(OPTIONS(.cq = cq, .srq = srq, .depth = 512, .min_rnr_timer = 1)));
	for (int i = 0; i < 512; i++)
		receive(shared->end->peer, 0, 0);
	for (int i = 0; i < count; i++)
		assert_ok(pthread_create(&threads[i], NULL, work, shared));
	for (uint32_t depth = 1024; srq && depth <= 8192; depth *= 2) {
		settle();
		assert_ok(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = depth },
					 IBV_SRQ_MAX_WR));
		assert_ok(ibv_resize_cq(cq, (int)depth * 2));
	}

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += 2 * TIMEOUT_MS / 1000;
	for (int i = 0; i < count; i++) {
		if (pthread_timedjoin_np(threads[i], NULL, &deadline)) {
			shared->stop = true;
			pthread_join(threads[i], NULL);
		}
	}
	assert_int_equal(shared->failures, 0);
	for (int i = 0; i < MESSAGES; i++)
		assert_true(shared->send_seen[i] == 1 && shared->receive_seen[i] == 1);
	test_free(shared);
}

static void threads_share_a_qp_and_a_cq(void **state)
{
	run_threads(THREADS, share_the_queues, NULL);
}

static void threads_share_an_srq_and_a_cq_that_are_being_resized(void **state)
{
	run_threads(THREADS, share_the_queues, new_srq(512));
}

static void posting_polling_and_arming_make_no_system_call(void **state)
{
	run_threads(1, work_without_system_calls, NULL);
}

static void a_thread_domain_outlives_its_users(void **state)
{
	struct ibv_td *td = ibv_alloc_td(context, &(struct ibv_td_init_attr){});
	struct ibv_parent_domain_init_attr attr = { .pd = pd, .td = td };
	struct ibv_pd *parent = ibv_alloc_parent_domain(context, &attr);
	struct end *end;

	assert_non_null(td);
	assert_non_null(parent);
	assert_int_equal(ibv_dealloc_pd(pd), EBUSY);
	end = new_pair(OPTIONS(.pd = parent));
	exchange(end);
	assert_int_equal(ibv_dealloc_td(td), EBUSY);
	assert_int_equal(ibv_dealloc_pd(parent), EBUSY);
	assert_ok(ibv_destroy_qp(end->qp) | ibv_destroy_qp(end->peer->qp));
	assert_ok(ibv_dereg_mr(end->mr) | ibv_dereg_mr(end->peer->mr));
	assert_ok(ibv_dealloc_pd(parent));
	assert_ok(ibv_dealloc_td(td));
	assert_ok(ibv_dealloc_pd(pd));
}

GROUP(threads,
      TEST(threads_share_a_qp_and_a_cq),
      TEST(threads_share_an_srq_and_a_cq_that_are_being_resized),
      TEST(posting_polling_and_arming_make_no_system_call),
      TEST(a_thread_domain_outlives_its_users))
