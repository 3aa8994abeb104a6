// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * strict-bugs NAME: a program with one bug. The manual shows these functions, and reports.sh
 * expects each report to name wr_id 42 and the lines that are marked "posted" and "call".
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pair.h"

static void send_buffer_changed(struct end *a, struct end *b)
{
	connect_pair(a, b);
	ibv_post_recv(b->qp, recv_wr(b, 1, 0, 4096), &bad_recv);
	ibv_post_send(a->qp, send_wr(a, 42, 0, 4096), &bad_send);	/* posted */
	usleep(200);
	a->buffer[2000] = 'x';		/* touched */
	wait_for(a);
}

static void unfenced_read(struct end *a, struct end *b)
{
	connect_pair(a, b);
	ibv_post_send(a->qp, read_wr(a, b, 42, 64), &bad_send);		/* posted */
	ibv_post_send(a->qp, write_wr(a, b, 2, 64), &bad_send);		/* call */
	wait_for(a);
}

static void overlapping_receives(struct end *a, struct end *b)
{
	ibv_post_recv(b->qp, recv_wr(b, 42, 0, 1024), &bad_recv);	/* posted */
	ibv_post_recv(b->qp, recv_wr(b, 2, 1000, 1024), &bad_recv);	/* call */
}

static void mr_in_use(struct end *a, struct end *b)
{
	connect_pair(a, b);
	ibv_post_send(a->qp, write_wr(a, b, 42, 64), &bad_send);	/* posted */
	ibv_dereg_mr(a->mr);						/* call */
	wait_for(a);
}

static void stale_mr(struct end *a, struct end *b)
{
	connect_pair(a, b);
	a->mr = ibv_reg_mr(a->pd, a->buffer, BUFFER_SIZE, ALL_ACCESS);	/* call */
	ibv_post_send(a->qp, write_wr(a, b, 1, 64), &bad_send);
	wait_for(a);
	/* As free() and malloc() may do: new pages at the same address. */
	munmap(a->buffer, BUFFER_SIZE);
	a->buffer = mmap(a->buffer, BUFFER_SIZE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	ibv_post_send(a->qp, write_wr(a, b, 42, 64), &bad_send);	/* posted */
	wait_for(a);
}

static void buffer_freed(struct end *a, struct end *b)
{
	b->buffer = malloc(256);
	b->mr = ibv_reg_mr(b->pd, b->buffer, 256, ALL_ACCESS);
	ibv_post_recv(b->qp, recv_wr(b, 42, 0, 256), &bad_recv);	/* posted */
	free(b->buffer);						/* call */
}

static void nothing_signaled(struct end *a, struct end *b)
{
	struct ibv_send_wr *wr = write_wr(a, b, 42, 64);

	connect_pair(a, b);
	wr->send_flags = 0;
	for (int i = 0; i <= DEPTH; i++)
		ibv_post_send(a->qp, wr, &bad_send);			/* posted, call */
}

static void cq_too_small(struct end *a, struct end *b)
{
	make_pair(a, b, 100);		/* each CQ holds 65 */
	connect_pair(a, b);
	for (int i = 0; i < 100; i++)
		ibv_post_send(a->qp, write_wr(a, b, 42, 64), &bad_send); /* posted */
}

static void unacked_events(struct end *a, struct end *b)
{
	struct ibv_cq *cq;
	void *context;

	connect_pair(a, b);
	ibv_req_notify_cq(a->cq, 0);
	ibv_post_send(a->qp, write_wr(a, b, 1, 64), &bad_send);
	ibv_get_cq_event(a->channel, &cq, &context);
	ibv_destroy_qp(a->qp);
	ibv_destroy_cq(a->cq);						/* call */
}

static void lost_wakeup(struct end *a, struct end *b)
{
	struct ibv_wc wc;
	struct ibv_cq *cq;
	void *context;

	connect_pair(a, b);
	ibv_post_send(a->qp, write_wr(a, b, 42, 64), &bad_send);	/* posted */
	if (!ibv_poll_cq(a->cq, 1, &wc)) {
		ibv_req_notify_cq(a->cq, 0);				/* call */
		ibv_get_cq_event(a->channel, &cq, &context);
	}
}

static void mtu_mismatch(struct end *a, struct end *b)
{
	b->attr.path_mtu = IBV_MTU_512;
	connect_pair(a, b);
	ibv_post_send(a->qp, write_wr(a, b, 42, 64), &bad_send);	/* posted */
	wait_for(a);
}

static void psn_mismatch(struct end *a, struct end *b)
{
	a->attr.sq_psn = 100;
	connect_pair(a, b);
	ibv_post_send(a->qp, write_wr(a, b, 42, 64), &bad_send);	/* posted */
	wait_for(a);
}

static void read_depth_mismatch(struct end *a, struct end *b)
{
	b->attr.max_dest_rd_atomic = 1;
	connect_pair(a, b);
	ibv_post_send(a->qp, read_wr(a, b, 42, 64), &bad_send);		/* posted */
	wait_for(a);
}

static void qp_not_ready(struct end *a, struct end *b)
{
	connect_end(a, b);
	ibv_post_send(a->qp, write_wr(a, b, 42, 64), &bad_send);	/* posted */
	connect_end(b, a);
	wait_for(a);
}

static void no_receive(struct end *a, struct end *b)
{
	connect_pair(a, b);
	ibv_post_send(a->qp, send_wr(a, 42, 0, 64), &bad_send);		/* posted */
	sleep(4);
	ibv_post_recv(b->qp, recv_wr(b, 1, 0, 64), &bad_recv);
	wait_for(a);
}

/* The manual ends here. These are other ways to break the same rules, named RULE__WAY. */

static void send_buffer_changed__builders(struct end *a, struct end *b)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = a->cq, .recv_cq = a->cq, .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS, .pd = a->pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE, .sq_sig_all = 1,
	};
	struct ibv_qp_ex *qp;

	a->qp = ibv_create_qp_ex(a->pd->context, &init);
	must(a->qp && !ibv_modify_qp(a->qp, &a->attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX |
						      IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	connect_pair(a, b);
	qp = ibv_qp_to_qp_ex(a->qp);
	ibv_wr_start(qp);
	qp->wr_id = 42;
	ibv_wr_rdma_write(qp, b->mr->rkey, (uintptr_t)b->buffer);
	ibv_wr_set_sge(qp, a->mr->lkey, (uintptr_t)a->buffer + 1, 60001);
	ibv_wr_complete(qp);						/* posted */
	a->buffer[60001] = 1;
	wait_for(a);
}

static void unfenced_read__inline(struct end *a, struct end *b)
{
	struct ibv_send_wr *wr;

	connect_pair(a, b);
	ibv_post_send(a->qp, read_wr(a, b, 42, 64), &bad_send);		/* posted */
	wr = write_wr(a, b, 2, 16);
	wr->send_flags |= IBV_SEND_INLINE | IBV_SEND_FENCE;
	ibv_post_send(a->qp, wr, &bad_send);				/* call */
}

static void mr_in_use__receive(struct end *a, struct end *b)
{
	connect_pair(a, b);
	ibv_post_recv(b->qp, recv_wr(b, 42, 0, 64), &bad_recv);		/* posted */
	ibv_dereg_mr(b->mr);						/* call */
	ibv_post_send(a->qp, send_wr(a, 1, 0, 64), &bad_send);
	wait_for(b);
}

static void stale_mr__receive(struct end *a, struct end *b)
{
	connect_pair(a, b);
	b->mr = ibv_reg_mr(b->pd, b->buffer, BUFFER_SIZE, ALL_ACCESS);	/* call */
	ibv_post_recv(b->qp, recv_wr(b, 42, 8192, 64), &bad_recv);	/* posted */
	madvise(b->buffer + 8192, 4096, MADV_DONTNEED);
	ibv_post_send(a->qp, send_wr(a, 1, 0, 64), &bad_send);
	wait_for(b);
}

static void cq_too_small__receives(struct end *a, struct end *b)
{
	make_pair(a, b, 100);
	connect_pair(a, b);
	for (int i = 0; i <= CQ_DEPTH; i++) {
		ibv_post_recv(b->qp, recv_wr(b, 42, 0, 64), &bad_recv);	/* posted */
		ibv_post_send(a->qp, send_wr(a, 1, 0, 64), &bad_send);
		wait_for(a);
	}
	/* Arming places what has arrived, and takes nothing out of the CQ. */
	ibv_req_notify_cq(b->cq, 0);
}

static void lost_wakeup__receive(struct end *a, struct end *b)
{
	connect_pair(a, b);
	ibv_post_recv(b->qp, recv_wr(b, 42, 0, 64), &bad_recv);		/* posted */
	ibv_post_send(a->qp, send_wr(a, 1, 0, 64), &bad_send);
	wait_for(a);
	if (!ibv_poll_cq(b->cq, 1, &(struct ibv_wc){})) {
		ibv_req_notify_cq(b->cq, 0);				/* call */
		poll(&(struct pollfd){ .fd = b->channel->fd, .events = POLLIN }, 1, -1);
	}
}

/* Only a sanitizer reports these two. */
static void read_used_early(struct end *a, struct end *b)
{
	connect_pair(a, b);
	ibv_post_send(a->qp, read_wr(a, b, 42, 64), &bad_send);
	printf("%d\n", a->buffer[10]);	/* touched */
	wait_for(a);
}

static void receive_used_early(struct end *a, struct end *b)
{
	ibv_post_recv(b->qp, recv_wr(b, 42, 0, 64), &bad_recv);
	printf("%d\n", b->buffer[10]);	/* touched */
}

/* No bug: the program has left a completion for later, and does not listen to the channel. */
static void correct__not_listening(struct end *a, struct end *b)
{
	int loop = epoll_create1(0);

	connect_pair(a, b);
	ibv_post_send(a->qp, write_wr(a, b, 42, 64), &bad_send);
	ibv_req_notify_cq(a->cq, 0);
	must(!epoll_ctl(loop, EPOLL_CTL_ADD, a->channel->fd, &(struct epoll_event){}));
	must(!epoll_wait(loop, &(struct epoll_event){}, 1, 3500));
	must(!poll(&(struct pollfd){ .fd = a->channel->fd }, 1, 1500));
	must(wait_for(a).wr_id == 42);
}

/* No bug: each buffer is touched as soon as that is right, by a completion or by a reply. */
static void correct(struct end *a, struct end *b)
{
	struct ibv_send_wr *wr;

	connect_pair(a, b);
	for (int i = 0; i < 3; i++) {
		a->buffer[0]++;
		ibv_post_recv(a->qp, recv_wr(a, 1, 1000, 64), &bad_recv);
		ibv_post_recv(b->qp, recv_wr(b, 2, 0, 64), &bad_recv);
		wr = send_wr(a, 3, 0, 61);
		wr->send_flags = 0;
		ibv_post_send(a->qp, wr, &bad_send);
		must(wait_for(b).wr_id == 2 && b->buffer[0] == i + 1);
		ibv_post_send(b->qp, send_wr(b, 4, 0, 61), &bad_send);
		must(wait_for(a).wr_id == 1 && a->buffer[1000] == i + 1 && wait_for(b).wr_id == 4);
	}
	ibv_post_send(a->qp, read_wr(a, b, 5, 64), &bad_send);
	must(wait_for(a).wr_id == 5 && a->buffer[0] == 3);
}

#define CASE(function)	{ #function, function }

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(struct end *a, struct end *b);
	} cases[] = {
		CASE(send_buffer_changed), CASE(unfenced_read), CASE(overlapping_receives),
		CASE(mr_in_use), CASE(stale_mr), CASE(buffer_freed), CASE(nothing_signaled),
		CASE(cq_too_small), CASE(unacked_events), CASE(lost_wakeup), CASE(mtu_mismatch),
		CASE(psn_mismatch), CASE(read_depth_mismatch), CASE(qp_not_ready), CASE(no_receive),
		CASE(send_buffer_changed__builders), CASE(unfenced_read__inline),
		CASE(mr_in_use__receive), CASE(stale_mr__receive), CASE(cq_too_small__receives),
		CASE(lost_wakeup__receive), CASE(read_used_early), CASE(receive_used_early),
		CASE(correct), CASE(correct__not_listening),
	};
	static struct end a, b;

	for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(argv[1], cases[i].name) != 0)
			continue;
		make_pair(&a, &b, DEPTH);
		cases[i].run(&a, &b);
		return 0;
	}
	fputs("usage: strict-bugs FUNCTION\n", stderr);
	return 2;
}
