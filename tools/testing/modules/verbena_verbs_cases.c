// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The kernel's verbs, on an RC QP of a RoCE port that is connected to itself.
 * Writing a case's name to the parameter "run" runs it; a failure fails the write.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_verbs.h>

#define DEPTH		16
#define BUFFER		SZ_256K
#define TIMEOUT		(30 * HZ)
#define PATTERN		0xa5
#define ALL_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | \
			 IB_ACCESS_REMOTE_ATOMIC)

struct rig {
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_srq *srq;
	struct ib_qp *qp;
	struct ib_mr *mr;
	struct ib_qp_cap cap;
	u8 *buffer;			/* aligned to its size */
	dma_addr_t dma;
	struct completion notified;
	struct completion last_wqe;
	struct task_struct *last_wqe_task;	/* NULL in an interrupt */
	bool failed;
};

static DEFINE_MUTEX(case_lock);
static struct ib_device *the_device;

static int gid_index;
module_param(gid_index, int, 0444);
MODULE_PARM_DESC(gid_index, "The GID to send to and from");

static bool expect_at(struct rig *rig, int line, long got, long want)
{
	if (got != want) {
		pr_err("line %d: got %ld, not %ld\n", line, got, want);
		rig->failed = true;
	}
	return got == want;
}

#define expect(rig, got, want) expect_at(rig, __LINE__, got, want)

static void on_completion(struct ib_cq *cq, void *context)
{
	complete(&((struct rig *)context)->notified);
}

static void on_qp_event(struct ib_event *event, void *context)
{
	struct rig *rig = context;

	if (event->event != IB_EVENT_QP_LAST_WQE_REACHED)
		return;
	rig->last_wqe_task = in_task() ? current : NULL;
	complete(&rig->last_wqe);
}

static bool last_wqe_comes(struct rig *rig)
{
	return wait_for_completion_timeout(&rig->last_wqe, TIMEOUT);
}

static int move_to(struct rig *rig, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	return ib_modify_qp(rig->qp, &attr, IB_QP_STATE);
}

static int connect_to_self(struct rig *rig)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = 1,
		.qp_access_flags = ALL_ACCESS,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = rig->qp->qp_num,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.rnr_retry = 7,
		.min_rnr_timer = 1,
		.ah_attr.type = RDMA_AH_ATTR_TYPE_ROCE,
		.ah_attr.port_num = 1,
	};
	const struct ib_gid_attr *gid = rdma_get_gid_attr(rig->device, 1, gid_index);
	union ib_gid dgid;
	int err;

	if (IS_ERR(gid))
		return PTR_ERR(gid);
	dgid = gid->gid;
	rdma_ah_set_grh(&attr.ah_attr, &dgid, 0, gid_index, 64, 0);
	err = rdma_read_gid_l2_fields(gid, NULL, attr.ah_attr.roce.dmac);
	rdma_put_gid_attr(gid);

	err = err ?: ib_modify_qp(rig->qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
				  IB_QP_ACCESS_FLAGS);
	attr.qp_state = IB_QPS_RTR;
	err = err ?: ib_modify_qp(rig->qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
				  IB_QP_DEST_QPN | IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC |
				  IB_QP_MIN_RNR_TIMER);
	attr.qp_state = IB_QPS_RTS;
	return err ?: ib_modify_qp(rig->qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
				   IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC);
}

static struct ib_wc next_wc(struct rig *rig)
{
	unsigned long deadline = jiffies + TIMEOUT;
	struct ib_wc wc;

	while (ib_poll_cq(rig->cq, 1, &wc) != 1) {
		if (time_after(jiffies, deadline))
			return (struct ib_wc) { .status = IB_WC_RESP_TIMEOUT_ERR };
		usleep_range(50, 100);
	}
	return wc;
}

static struct ib_sge local_sge(struct rig *rig, size_t offset, u32 length)
{
	return (struct ib_sge) { rig->dma + offset, length, rig->pd->local_dma_lkey };
}

/* Returns the status of the next completion. */
static int run_wr(struct rig *rig, struct ib_send_wr *wr)
{
	wr->send_flags |= IB_SEND_SIGNALED;
	return ib_post_send(rig->qp, wr, NULL) ?: next_wc(rig).status;
}

static int post_empty_recv(struct rig *rig, u64 wr_id)
{
	struct ib_recv_wr wr = { .wr_id = wr_id };

	return rig->srq ? ib_post_srq_recv(rig->srq, &wr, NULL) : ib_post_recv(rig->qp, &wr, NULL);
}

static void posting_errors(struct rig *rig)
{
	struct ib_send_wr *chain = kcalloc(DEPTH + 1, sizeof(*chain), GFP_KERNEL);
	struct ib_sge sges[32] = {};
	struct ib_recv_wr recv = { .sg_list = sges, .num_sge = rig->cap.max_recv_sge + 1 };
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .sg_list = sges };
	const struct ib_send_wr *bad;
	int i;

	if (!expect(rig, !chain, false))
		return;

	wr.num_sge = rig->cap.max_send_sge + 1;
	expect(rig, ib_post_send(rig->qp, &wr, &bad), -ENOMEM);
	expect(rig, bad == &wr, true);

	sges[0] = (struct ib_sge) { (uintptr_t)rig->buffer, rig->cap.max_inline_data + 1 };
	wr.num_sge = 1;
	wr.send_flags = IB_SEND_INLINE;
	expect(rig, ib_post_send(rig->qp, &wr, NULL), -ENOMEM);

	wr = (struct ib_send_wr) { .opcode = IB_WR_RESERVED1 };
	expect(rig, ib_post_send(rig->qp, &wr, NULL), -EINVAL);
	expect(rig, ib_post_recv(rig->qp, &recv, NULL), -EINVAL);

	/* The sends wait for receives, so the queue stays full. */
	expect(rig, rig->cap.max_send_wr, DEPTH);
	for (i = 0; i <= DEPTH; i++)
		chain[i] = (struct ib_send_wr) {
			.next = i < DEPTH ? &chain[i + 1] : NULL,
			.opcode = IB_WR_SEND,
			.send_flags = IB_SEND_SIGNALED,
		};
	expect(rig, ib_post_send(rig->qp, chain, &bad), -ENOMEM);
	expect(rig, bad - chain, DEPTH);
	for (i = 0; i < DEPTH; i++)
		expect(rig, post_empty_recv(rig, i), 0);
	for (i = 0; i < 2 * DEPTH && !rig->failed; i++)
		expect(rig, next_wc(rig).status, IB_WC_SUCCESS);
	kfree(chain);
}

static void wrong_state(struct rig *rig)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND };
	struct ib_wc wc;

	/* A reset takes these flushes out of the CQ. */
	expect(rig, post_empty_recv(rig, 1), 0);
	expect(rig, move_to(rig, IB_QPS_ERR), 0);
	expect(rig, move_to(rig, IB_QPS_RESET), 0);
	expect(rig, ib_poll_cq(rig->cq, 1, &wc), 0);

	expect(rig, ib_post_send(rig->qp, &wr, NULL), -EINVAL);
	expect(rig, post_empty_recv(rig, 2), -EINVAL);
	expect(rig, move_to(rig, IB_QPS_RTS), -EINVAL);

	expect(rig, connect_to_self(rig), 0);
	expect(rig, post_empty_recv(rig, 3), 0);
	expect(rig, ib_post_send(rig->qp, &wr, NULL), 0);
	expect(rig, next_wc(rig).wr_id, 3);
}

static void flush_any_opcode(struct rig *rig)
{
	static const enum ib_wr_opcode opcodes[] = {
		IB_WR_LOCAL_INV, IB_WR_SEND_WITH_INV, IB_WR_RDMA_READ, IB_WR_RDMA_WRITE,
	};
	struct ib_reg_wr reg = { .wr.opcode = IB_WR_REG_MR, .mr = rig->mr, .key = rig->mr->rkey };
	struct ib_rdma_wr wr = {};
	struct ib_wc wc;
	int i;

	expect(rig, ib_req_notify_cq(rig->cq, IB_CQ_NEXT_COMP), 0);
	expect(rig, move_to(rig, IB_QPS_ERR), 0);
	expect(rig, ib_post_send(rig->qp, &reg.wr, NULL), 0);
	for (i = 0; i < ARRAY_SIZE(opcodes); i++) {
		wr.wr = (struct ib_send_wr) { .wr_id = i + 1, .opcode = opcodes[i] };
		expect(rig, ib_post_send(rig->qp, &wr.wr, NULL), 0);
	}

	expect(rig, !wait_for_completion_timeout(&rig->notified, TIMEOUT), false);
	expect(rig, ib_req_notify_cq(rig->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS), 1);
	for (i = 0; i <= ARRAY_SIZE(opcodes) && !rig->failed; i++) {
		wc = next_wc(rig);
		expect(rig, wc.status, IB_WC_WR_FLUSH_ERR);
		expect(rig, wc.wr_id, i);
	}
}

static void drain_datagram(struct rig *rig)
{
	struct ib_qp_init_attr init = { .cap = rig->cap, .qp_type = IB_QPT_UD };
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = 1 };
	struct ib_cq *cq = ib_alloc_cq(rig->device, NULL, DEPTH, 0, IB_POLL_WORKQUEUE);
	struct ib_qp *qp;

	if (!expect(rig, PTR_ERR_OR_ZERO(cq), 0))
		return;

	init.send_cq = cq;
	init.recv_cq = cq;
	qp = ib_create_qp(rig->pd, &init);
	if (expect(rig, PTR_ERR_OR_ZERO(qp), 0)) {
		expect(rig, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
					 IB_QP_QKEY), 0);
		/* It warns if it cannot post, and hangs if nothing is flushed. */
		ib_drain_qp(qp);
		ib_destroy_qp(qp);
	}
	ib_free_cq(cq);
}

static int fast_register(struct rig *rig, struct scatterlist *sg, int nents, u32 page_size)
{
	struct ib_reg_wr reg = { .wr.opcode = IB_WR_REG_MR, .mr = rig->mr, .access = ALL_ACCESS };

	if (!expect(rig, ib_map_mr_sg(rig->mr, sg, nents, NULL, page_size), nents))
		return -EINVAL;

	ib_update_fast_reg_key(rig->mr, ib_inc_rkey(rig->mr->rkey));
	reg.key = rig->mr->rkey;
	return run_wr(rig, &reg.wr);
}

static int register_range(struct rig *rig, dma_addr_t addr, u32 length)
{
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = addr;
	sg_dma_len(&sg) = length;
	return fast_register(rig, &sg, 1, SZ_4K);
}

static int write_to_mr(struct rig *rig, struct ib_sge sge, u64 offset)
{
	struct ib_rdma_wr wr = {
		.wr = { .opcode = IB_WR_RDMA_WRITE, .sg_list = &sge, .num_sge = 1 },
		.remote_addr = rig->mr->iova + offset,
		.rkey = rig->mr->rkey,
	};

	return run_wr(rig, &wr.wr);
}

static int invalidate(struct rig *rig)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = rig->mr->rkey };

	return run_wr(rig, &wr);
}

/* The MR is the end of page 3 and then the start of page 1. The source is in page 0. */
static void write_across_seam(struct rig *rig, u32 page)
{
	const u32 head = 300, tail = 700, skip = 100, length = 600;
	struct scatterlist sg[2];
	u8 *mem = rig->buffer;

	memset(mem, 0, BUFFER);
	memset(mem, PATTERN, length);
	sg_init_table(sg, 2);
	sg_dma_address(&sg[0]) = rig->dma + 4 * page - head;
	sg_dma_len(&sg[0]) = head;
	sg_dma_address(&sg[1]) = rig->dma + page;
	sg_dma_len(&sg[1]) = tail;

	expect(rig, fast_register(rig, sg, 2, page), IB_WC_SUCCESS);
	expect(rig, write_to_mr(rig, local_sge(rig, 0, length), skip), IB_WC_SUCCESS);
	expect(rig, invalidate(rig), IB_WC_SUCCESS);

	expect(rig, memcmp(mem + 4 * page - head + skip, mem, head - skip), 0);
	expect(rig, memcmp(mem + page, mem, length - (head - skip)), 0);
	memset(mem + 4 * page - head + skip, 0, head - skip);
	memset(mem + page, 0, length - (head - skip));
	expect(rig, mem_is_zero(mem + length, BUFFER - length), true);
}

static void page_sizes(struct rig *rig)
{
	write_across_seam(rig, SZ_4K);
	write_across_seam(rig, SZ_64K);
	expect(rig, write_to_mr(rig, local_sge(rig, 0, 1), 0), IB_WC_REM_ACCESS_ERR);
}

static void atomics(struct rig *rig)
{
	struct ib_sge result = local_sge(rig, 0, sizeof(u64));
	u64 *words = (u64 *)rig->buffer;
	struct ib_atomic_wr wr = {
		.wr = { .opcode = IB_WR_ATOMIC_FETCH_AND_ADD, .sg_list = &result, .num_sge = 1 },
		.remote_addr = rig->dma + sizeof(u64),
		.compare_add = 2,
	};

	words[1] = 40;
	expect(rig, register_range(rig, rig->dma, SZ_4K), IB_WC_SUCCESS);
	wr.rkey = rig->mr->rkey;
	expect(rig, run_wr(rig, &wr.wr), IB_WC_SUCCESS);
	expect(rig, words[0], 40);

	wr.wr.opcode = IB_WR_ATOMIC_CMP_AND_SWP;
	wr.compare_add = 42;
	wr.swap = 7;
	expect(rig, run_wr(rig, &wr.wr), IB_WC_SUCCESS);
	expect(rig, words[0], 42);
	expect(rig, words[1], 7);
}

static void shared_receives(struct rig *rig)
{
	struct ib_srq_attr attr = { .max_wr = 2 * DEPTH };
	struct ib_send_wr send = { .opcode = IB_WR_SEND };
	int i;

	for (i = 0; i < DEPTH; i++)
		expect(rig, post_empty_recv(rig, i), 0);
	expect(rig, post_empty_recv(rig, DEPTH), -ENOMEM);
	expect(rig, ib_modify_srq(rig->srq, &attr, IB_SRQ_MAX_WR), 0);
	expect(rig, post_empty_recv(rig, DEPTH), 0);

	for (i = 0; i <= DEPTH && !rig->failed; i++) {
		send.send_flags = IB_SEND_SIGNALED;
		send.wr_id = i;
		expect(rig, ib_post_send(rig->qp, &send, NULL), 0);
		expect(rig, next_wc(rig).wr_id, i);
		expect(rig, next_wc(rig).wr_id, i);
	}

	expect(rig, move_to(rig, IB_QPS_ERR), 0);
	expect(rig, last_wqe_comes(rig), true);
}

/* The event of one life of the QP is still in its queue when the next life has begun. */
static void late_last_wqe(struct rig *rig)
{
	int irq = pci_irq_vector(to_pci_dev(rig->device->dev.parent), 0);

	disable_irq(irq);
	expect(rig, move_to(rig, IB_QPS_ERR), 0);
	msleep(20);
	expect(rig, move_to(rig, IB_QPS_RESET), 0);
	expect(rig, connect_to_self(rig), 0);
	enable_irq(irq);

	msleep(50);
	expect(rig, try_wait_for_completion(&rig->last_wqe), false);
	expect(rig, move_to(rig, IB_QPS_ERR), 0);
	expect(rig, last_wqe_comes(rig), true);
}

/* The test resets the device once this QP is in RTS. */
static void dead_adapter(struct rig *rig)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND };

	if (!expect(rig, last_wqe_comes(rig), true))
		return;
	expect(rig, run_wr(rig, &wr), IB_WC_WR_FLUSH_ERR);

	expect(rig, move_to(rig, IB_QPS_RESET), 0);
	expect(rig, move_to(rig, IB_QPS_ERR), 0);
	expect(rig, last_wqe_comes(rig), true);
	/* No verb may call its own caller back. */
	expect(rig, rig->last_wqe_task == current, false);
}

/* A consumer's bug, which only a strict IOMMU shows: it sends from memory that it unmapped. */
static void use_after_unmap(struct rig *rig)
{
	struct page *page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	struct ib_sge sge = local_sge(rig, 0, 64);

	if (!expect(rig, !page, false))
		return;

	sge.addr = ib_dma_map_page(rig->device, page, 0, PAGE_SIZE, DMA_TO_DEVICE);
	if (expect(rig, ib_dma_mapping_error(rig->device, sge.addr), 0)) {
		expect(rig, register_range(rig, rig->dma, SZ_4K), IB_WC_SUCCESS);
		expect(rig, write_to_mr(rig, sge, 0), IB_WC_SUCCESS);
		ib_dma_unmap_page(rig->device, sge.addr, PAGE_SIZE, DMA_TO_DEVICE);
		expect(rig, write_to_mr(rig, sge, 0), IB_WC_LOC_PROT_ERR);
	}
	__free_page(page);
}

static const struct test_case {
	const char *name;
	void (*run)(struct rig *rig);
	bool srq;
} cases[] = {
	{ "posting_errors", posting_errors },
	{ "wrong_state", wrong_state },
	{ "flush_any_opcode", flush_any_opcode },
	{ "drain_datagram", drain_datagram },
	{ "page_sizes", page_sizes },
	{ "atomics", atomics },
	{ "shared_receives", shared_receives, true },
	{ "late_last_wqe", late_last_wqe, true },
	{ "dead_adapter", dead_adapter, true },
	{ "use_after_unmap", use_after_unmap },
};

static int rig_create(struct rig *rig, bool srq)
{
	struct ib_srq_init_attr srq_init = { .attr = { .max_wr = DEPTH, .max_sge = 1 } };
	struct ib_cq_init_attr cq_init = { .cqe = 4 * DEPTH };
	struct ib_qp_init_attr init = {
		.event_handler = on_qp_event,
		.qp_context = rig,
		.cap = { DEPTH, DEPTH, 2, 2, 64 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};

	init_completion(&rig->notified);
	init_completion(&rig->last_wqe);

	rig->buffer = dma_alloc_coherent(rig->device->dma_device, BUFFER, &rig->dma, GFP_KERNEL);
	if (!rig->buffer)
		return -ENOMEM;
	rig->pd = ib_alloc_pd(rig->device, 0);
	if (IS_ERR(rig->pd))
		return PTR_ERR(rig->pd);
	rig->cq = ib_create_cq(rig->device, on_completion, NULL, rig, &cq_init);
	if (IS_ERR(rig->cq))
		return PTR_ERR(rig->cq);
	rig->mr = ib_alloc_mr(rig->pd, IB_MR_TYPE_MEM_REG, 2);
	if (IS_ERR(rig->mr))
		return PTR_ERR(rig->mr);
	rig->srq = srq ? ib_create_srq(rig->pd, &srq_init) : NULL;
	if (IS_ERR(rig->srq))
		return PTR_ERR(rig->srq);

	init.send_cq = rig->cq;
	init.recv_cq = rig->cq;
	init.srq = rig->srq;
	rig->qp = ib_create_qp(rig->pd, &init);
	rig->cap = init.cap;
	return PTR_ERR_OR_ZERO(rig->qp) ?: connect_to_self(rig);
}

static void rig_destroy(struct rig *rig)
{
	if (!IS_ERR_OR_NULL(rig->qp))
		ib_destroy_qp(rig->qp);
	if (!IS_ERR_OR_NULL(rig->srq))
		ib_destroy_srq(rig->srq);
	if (!IS_ERR_OR_NULL(rig->mr))
		ib_dereg_mr(rig->mr);
	if (!IS_ERR_OR_NULL(rig->cq))
		ib_destroy_cq(rig->cq);
	if (!IS_ERR_OR_NULL(rig->pd))
		ib_dealloc_pd(rig->pd);
	if (rig->buffer)
		dma_free_coherent(rig->device->dma_device, BUFFER, rig->buffer, rig->dma);
}

static int run_case(const struct test_case *test)
{
	struct rig rig = { .device = the_device };
	int err;

	if (!rig.device)
		return -ENODEV;

	err = rig_create(&rig, test->srq);
	if (!err)
		test->run(&rig);
	rig_destroy(&rig);
	return err ?: rig.failed ? -EBADE : 0;
}

static int set_run(const char *name, const struct kernel_param *param)
{
	int err = -ENOENT, i;

	mutex_lock(&case_lock);
	for (i = 0; i < ARRAY_SIZE(cases); i++)
		if (sysfs_streq(name, cases[i].name))
			err = run_case(&cases[i]);
	mutex_unlock(&case_lock);
	return err;
}

static const struct kernel_param_ops run_ops = { .set = set_run };
module_param_cb(run, &run_ops, NULL, 0200);

static int add_device(struct ib_device *device)
{
	mutex_lock(&case_lock);
	the_device = the_device ?: device;
	mutex_unlock(&case_lock);
	return 0;
}

static void remove_device(struct ib_device *device, void *data)
{
	mutex_lock(&case_lock);
	if (the_device == device)
		the_device = NULL;
	mutex_unlock(&case_lock);
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
};

module_driver(client, ib_register_client, ib_unregister_client);

MODULE_DESCRIPTION("Tests of the kernel's verbs on one RDMA device");
MODULE_LICENSE("Dual BSD/GPL");
