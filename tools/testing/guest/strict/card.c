// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * strict-card: a strict port is the worst card that the rules allow, and what correct
 * programs do still works on it. None of these may cause a report. A process has only a few long
 * holds, so each test runs in a process of its own.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "pair.h"

#define POISON		0xdeadbea1deadbea1ULL
#define LAST_WORD	(4096 / sizeof(uint64_t) - 1)

static volatile uint64_t *words(const struct end *end)
{
	return (volatile uint64_t *)end->buffer;
}

static void post(struct end *end, struct ibv_send_wr *wr)
{
	must(!ibv_post_send(end->qp, wr, &bad_send));
}

static void post_recv(struct end *end, uint64_t wr_id, size_t offset, uint32_t length)
{
	must(!ibv_post_recv(end->qp, recv_wr(end, wr_id, offset, length), &bad_recv));
}

static void completes(struct end *end, uint64_t wr_id)
{
	struct ibv_wc wc = wait_for(end);

	must(wc.status == IBV_WC_SUCCESS && wc.wr_id == wr_id);
}

static void spin_until(volatile uint64_t *word, uint64_t value)
{
	time_t deadline = time(NULL) + 60;

	while (*word != value)
		must(time(NULL) < deadline);
}

static void sizes_are_exact(struct end *a, struct end *b)
{
	struct ibv_srq_init_attr shared = { .attr = { .max_wr = 5, .max_sge = 2 } };
	struct ibv_srq *srq = ibv_create_srq(a->pd, &shared);
	struct ibv_send_wr *wr = write_wr(a, b, 1, 21);
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	must(a->cq->cqe == CQ_DEPTH && !ibv_query_qp(a->qp, &attr, IBV_QP_CAP, &init));
	must(!memcmp(&init.cap, &(struct ibv_qp_cap){ DEPTH, DEPTH, 1, 1, 20 }, sizeof(init.cap)));
	wr->send_flags |= IBV_SEND_INLINE;
	must(ibv_post_send(a->qp, wr, &bad_send) == ENOMEM);
	for (int i = 0; i <= DEPTH; i++) {
		must(ibv_post_send(a->qp, write_wr(a, b, 1, 8), &bad_send) ==
		     (i < DEPTH ? 0 : ENOMEM));
		must(ibv_post_recv(a->qp, recv_wr(a, 1, 64, 8), &bad_recv) ==
		     (i < DEPTH ? 0 : ENOMEM));
	}
	must(!ibv_resize_cq(b->cq, 70) && b->cq->cqe == 70);

	must(srq && shared.attr.max_wr == 5 && shared.attr.max_sge == 2);
	for (int i = 0; i <= 5; i++)
		must(ibv_post_srq_recv(srq, recv_wr(b, 1, 64, 8), &bad_recv) ==
		     (i < 5 ? 0 : ENOMEM));
	shared.attr.max_wr = 6;
	must(!ibv_modify_srq(srq, &shared.attr, IBV_SRQ_MAX_WR) && shared.attr.max_wr == 6);
	must(!ibv_post_srq_recv(srq, recv_wr(b, 1, 64, 8), &bad_recv));
	must(ibv_post_srq_recv(srq, recv_wr(b, 1, 64, 8), &bad_recv) == ENOMEM);
}

static void a_read_is_poison_until_it_is_waited_for(struct end *a, struct end *b)
{
	words(b)[LAST_WORD] = 7;
	post(a, read_wr(a, b, 1, 4096));
	must(!ibv_poll_cq(a->cq, 1, &(struct ibv_wc){}));
	usleep(200);
	must(words(a)[0] == POISON && words(a)[LAST_WORD] == POISON);
	completes(a, 1);
	must(words(a)[0] == 0 && words(a)[LAST_WORD] == 7);
}

static void a_receive_is_poison_until_it_is_waited_for(struct end *a, struct end *b)
{
	memset(a->buffer, 'a', 13);
	memset(b->buffer, 'b', 4096);
	post_recv(b, 1, 0, 4096);
	post(a, send_wr(a, 2, 0, 13));
	completes(a, 2);
	must(words(b)[0] == POISON && words(b)[LAST_WORD] == POISON);
	completes(b, 1);
	/* What the message did not reach is as it was. */
	for (int i = 0; i < 4096; i++)
		must(b->buffer[i] == (i < 13 ? 'a' : 'b'));
}

static void read_then_write(struct end *a, struct end *b, unsigned int flags)
{
	struct ibv_send_wr *wr;

	words(a)[LAST_WORD] = 2;
	words(b)[0] = 1;
	post(a, read_wr(a, b, 1, 8));
	wr = write_wr(a, b, 2, 8);
	wr->sg_list->addr = (uintptr_t)&words(a)[LAST_WORD];
	wr->send_flags |= flags;
	post(a, wr);
	completes(a, 1);
	completes(a, 2);
}

static void a_write_overtakes_a_read_unless_fenced(struct end *a, struct end *b)
{
	read_then_write(a, b, 0);
	must(words(a)[0] == 2);
	read_then_write(a, b, IBV_SEND_FENCE);
	must(words(a)[0] == 1);
}

static void relaxed_ordering_stores_the_last_word_first(struct end *a, struct end *b)
{
	bool out_of_order = false;

	b->mr = ibv_reg_mr(b->pd, b->buffer, BUFFER_SIZE, ALL_ACCESS | IBV_ACCESS_RELAXED_ORDERING);
	must(b->mr);
	for (uint64_t round = 1; round <= 1000 && !out_of_order; round++) {
		words(a)[0] = round;
		words(a)[LAST_WORD] = round;
		post(a, write_wr(a, b, 1, 4096));
		spin_until(&words(b)[LAST_WORD], round);
		out_of_order = words(b)[0] != round;
		completes(a, 1);
		must(words(b)[0] == round);
	}
	must(out_of_order);
}

static void a_completion_slips_in_before_the_arming(struct end *a, struct end *b)
{
	struct ibv_wc wc;

	post(a, write_wr(a, b, 1, 8));
	must(!ibv_poll_cq(a->cq, 1, &wc) && !ibv_req_notify_cq(a->cq, 0));
	must(ibv_poll_cq(a->cq, 1, &wc) == 1);
	must(!poll(&(struct pollfd){ .fd = a->channel->fd, .events = POLLIN }, 1, 20));
}

/* Stops the process for longer than any timer of the adapter, as a busy host may stop a guest. */
static bool is_held_after_a_stall(struct end *a, struct end *b)
{
	pid_t self = getpid(), waker = fork();
	bool held;

	if (!waker) {
		for (int i = 0; i < 200; i++) {
			usleep(300000);
			kill(self, SIGCONT);
		}
		_exit(0);
	}
	must(waker > 0);
	post(a, write_wr(a, b, 1, 8));
	raise(SIGSTOP);
	held = !ibv_poll_cq(a->cq, 1, &(struct ibv_wc){});
	kill(waker, SIGKILL);
	waitpid(waker, NULL, 0);
	return held;
}

static void the_first_hold_outlasts_a_stall(struct end *a, struct end *b)
{
	/* A try is lost if the provider's thread happens to look between the post and the stop. */
	for (int try = 1; !is_held_after_a_stall(a, b); try++) {
		must(try < 5);
		make_pair(a, b, DEPTH);
		connect_pair(a, b);
	}
	completes(a, 1);
}

static void a_program_that_never_polls_goes_on(struct end *a, struct end *b)
{
	make_pair(a, b, 1000);
	connect_pair(a, b);
	for (uint64_t round = 1; round <= 1000; round++) {
		struct ibv_send_wr *wr = write_wr(a, b, 1, 8);

		/* The data's arrival is all that says that the buffer is free. */
		words(a)[0] = round;
		wr->send_flags = 0;
		post(a, wr);
		spin_until(words(b), round);
	}
	must(!ibv_dereg_mr(a->mr));
}

/* By then its posts ring no doorbell, so only the provider's own thread can start the last one. */
static void a_program_that_stops_polling_goes_on(struct end *a, struct end *b)
{
	for (uint64_t round = 1; round <= 3; round++) {
		for (int i = 0; i < 5000; i++) {
			post(a, write_wr(a, b, 1, 8));
			completes(a, 1);
		}
		/* Long enough for the adapter to stop polling the queue. */
		usleep(20000);
		words(a)[0] = round;
		post(a, write_wr(a, b, 2, 8));
		spin_until(words(b), round);
		completes(a, 2);
	}
}

static void one_buffer_may_serve_for_request_and_reply(struct end *a, struct end *b)
{
	for (uint64_t round = 1; round <= 2; round++) {
		words(a)[0] = round;
		post_recv(b, 1, 0, 64);
		if (round == 1)
			post_recv(a, 2, 0, 64);
		post(a, send_wr(a, 3, 0, 64));
		if (round == 2)
			post_recv(a, 2, 0, 64);
		completes(b, 1);
		must(words(b)[0]++ == round);
		completes(a, 3);
		post(b, send_wr(b, 4, 0, 64));
		completes(b, 4);
		completes(a, 2);
		must(words(a)[0] == round + 1);
	}
}

static void a_fenced_request_may_read_what_a_read_writes(struct end *a, struct end *b)
{
	struct ibv_send_wr *wr;

	words(b)[0] = 5;
	post_recv(b, 1, 4096, 8);
	post(a, read_wr(a, b, 2, 8));
	wr = send_wr(a, 3, 0, 8);
	wr->send_flags |= IBV_SEND_FENCE;
	post(a, wr);
	completes(b, 1);
	must(words(b)[LAST_WORD + 1] == 5);
}

static void a_read_may_follow_a_write_of_its_buffer(struct end *a, struct end *b)
{
	words(a)[0] = 5;
	post(a, write_wr(a, b, 1, 8));
	post(a, read_wr(a, b, 2, 8));
	completes(a, 1);
	completes(a, 2);
	must(words(a)[0] == 5 && words(b)[0] == 5);
}

static void pages_that_stay_are_not_stale(struct end *a, struct end *b)
{
	post(a, write_wr(a, b, 1, 4096));
	completes(a, 1);
	if (!fork())
		_exit(0);
	wait(NULL);
	must(!munmap(a->buffer + 4096, 4096));
	post(a, write_wr(a, b, 2, 4096));
	completes(a, 2);
	must(!mprotect(a->buffer, 4096, PROT_NONE));
	post(a, write_wr(a, b, 3, 4096));
	completes(a, 3);
}

static void unused_receives_may_be_torn_down_in_any_order(struct end *a, struct end *b)
{
	words(a)[0] = 5;
	words(b)[0] = 6;
	post_recv(a, 1, 0, 64);
	post_recv(b, 2, 0, 64);
	must(!ibv_dereg_mr(a->mr) && !ibv_destroy_qp(a->qp) && words(a)[0] == 5);
	must(!ibv_destroy_qp(b->qp) && words(b)[0] == 6 && !ibv_dereg_mr(b->mr));
}

static void a_last_send_leaves_before_its_qp_is_destroyed(struct end *a, struct end *b)
{
	post_recv(b, 1, 0, 64);
	post(a, send_wr(a, 2, 0, 64));
	must(!ibv_destroy_qp(a->qp));
	completes(b, 1);
}

static void a_sleeper_may_leave_unsolicited_completions(struct end *a, struct end *b)
{
	post_recv(b, 1, 0, 64);
	must(!ibv_req_notify_cq(b->cq, 1));
	post(a, send_wr(a, 2, 0, 64));
	completes(a, 2);
	must(!poll(&(struct pollfd){ .fd = b->channel->fd, .events = POLLIN }, 1, 3000));
	completes(b, 1);
}

#define TEST(function)	{ #function, function }

int main(void)
{
	static const struct {
		const char *name;
		void (*run)(struct end *a, struct end *b);
	} tests[] = {
		TEST(sizes_are_exact),
		TEST(a_read_is_poison_until_it_is_waited_for),
		TEST(a_receive_is_poison_until_it_is_waited_for),
		TEST(a_write_overtakes_a_read_unless_fenced),
		TEST(relaxed_ordering_stores_the_last_word_first),
		TEST(a_completion_slips_in_before_the_arming),
		TEST(the_first_hold_outlasts_a_stall),
		TEST(a_program_that_never_polls_goes_on),
		TEST(a_program_that_stops_polling_goes_on),
		TEST(one_buffer_may_serve_for_request_and_reply),
		TEST(a_fenced_request_may_read_what_a_read_writes),
		TEST(a_read_may_follow_a_write_of_its_buffer),
		TEST(pages_that_stay_are_not_stale),
		TEST(unused_receives_may_be_torn_down_in_any_order),
		TEST(a_last_send_leaves_before_its_qp_is_destroyed),
		TEST(a_sleeper_may_leave_unsolicited_completions),
	};
	size_t count = sizeof(tests) / sizeof(tests[0]);

	printf("1..%zu\n", count);
	for (size_t i = 0; i < count; i++) {
		int status = -1;
		struct end a, b;

		fflush(stdout);
		if (!fork()) {
			make_pair(&a, &b, DEPTH);
			connect_pair(&a, &b);
			tests[i].run(&a, &b);
			exit(0);
		}
		wait(&status);
		printf("%s %zu - %s\n", status ? "not ok" : "ok", i + 1, tests[i].name);
	}
	return 0;
}
