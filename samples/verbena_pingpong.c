// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A ping-pong on verbena_cm's endpoints, for any RDMA device.
 *
 *	server# modprobe verbena_pingpong listen=0.0.0.0
 *	client# modprobe verbena_pingpong connect=192.0.2.1
 *
 * The client SENDs pings. The server answers each with a pong that says where
 * its buffer is. The client then WRITEs a pattern there and READs it back. Both
 * commands return when that is over, and the figures are in the kernel's log.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/inet.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/random.h>
#include <linux/sizes.h>
#include <rdma/verbena_cm.h>

static char *listen, *connect, *port = "18600";
static unsigned int size = SZ_64K, rounds = 1000;

module_param(listen, charp, 0444);
MODULE_PARM_DESC(listen, "Serve one client on this IP address");
module_param(connect, charp, 0444);
MODULE_PARM_DESC(connect, "Run the test against this IP address");
module_param(port, charp, 0444);
MODULE_PARM_DESC(port, "Port (default 18600)");
module_param(size, uint, 0444);
MODULE_PARM_DESC(size, "Bytes in each WRITE and READ, up to 1 MiB (default 65536)");
module_param(rounds, uint, 0444);
MODULE_PARM_DESC(rounds, "Operations of each kind (default 1000)");

#define SEND_DEPTH	16
#define STALL_TIMEOUT	(30 * HZ)

struct message {
	__be64 addr;
	__be32 rkey;
	__be32 length;
	__be32 sequence;
	__be32 reserved;
};

struct buffer {
	void *cpu;
	struct scatterlist sg;
	bool mapped;
};

struct pingpong {
	struct verbena_ep *ep;
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_mr *mr;
	bool registered;
	struct buffer out, in, data;
	struct ib_cqe send_cqe, recv_cqe;

	/* Completions and callbacks write these, and then wake the waiters. */
	wait_queue_head_t wait;
	struct message received;
	atomic_t sends_done, recvs_done;
	bool over;
	int error;
};

static int buffer_map(struct pingpong *pp, struct buffer *buf, size_t len)
{
	buf->cpu = kzalloc(len, GFP_KERNEL);
	if (!buf->cpu)
		return -ENOMEM;
	sg_init_one(&buf->sg, buf->cpu, len);
	buf->mapped = ib_dma_map_sg(pp->device, &buf->sg, 1, DMA_BIDIRECTIONAL);
	return buf->mapped ? 0 : -EIO;
}

static void buffer_unmap(struct pingpong *pp, struct buffer *buf)
{
	if (buf->mapped)
		ib_dma_unmap_sg(pp->device, &buf->sg, 1, DMA_BIDIRECTIONAL);
	kfree(buf->cpu);
}

/* DMA-mapped memory belongs to the device, so each access by the CPU needs a sync. */
static void buffer_copy(struct pingpong *pp, struct buffer *buf, void *to, const void *from)
{
	dma_addr_t addr = sg_dma_address(&buf->sg);

	ib_dma_sync_single_for_cpu(pp->device, addr, buf->sg.length, DMA_BIDIRECTIONAL);
	memcpy(to, from, buf->sg.length);
	ib_dma_sync_single_for_device(pp->device, addr, buf->sg.length, DMA_BIDIRECTIONAL);
}

static struct ib_sge buffer_sge(struct pingpong *pp, struct buffer *buf)
{
	return (struct ib_sge){ sg_dma_address(&buf->sg), buf->sg.length, pp->pd->local_dma_lkey };
}

static int post_receive(struct pingpong *pp)
{
	struct ib_sge sge = buffer_sge(pp, &pp->in);
	struct ib_recv_wr wr = { .wr_cqe = &pp->recv_cqe, .sg_list = &sge, .num_sge = 1 };

	return verbena_ep_post_recv(pp->ep, &wr, NULL);
}

static int post_message(struct pingpong *pp, __be32 sequence)
{
	struct message msg = {
		.addr = cpu_to_be64(pp->mr->iova), .rkey = cpu_to_be32(pp->mr->rkey),
		.length = cpu_to_be32(size), .sequence = sequence,
	};
	struct ib_sge sge = buffer_sge(pp, &pp->out);
	struct ib_send_wr send = {
		.wr_cqe = &pp->send_cqe, .sg_list = &sge, .num_sge = 1,
		.opcode = IB_WR_SEND, .send_flags = IB_SEND_SIGNALED,
	};
	/* On iWARP, even the buffer that a READ fills needs remote write access. */
	struct ib_reg_wr reg = {
		.wr = { .next = &send, .wr_cqe = &pp->send_cqe, .opcode = IB_WR_REG_MR },
		.mr = pp->mr, .key = pp->mr->rkey,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE,
	};
	/* The first message follows the registration, so its key is valid on arrival. */
	struct ib_send_wr *first = pp->registered ? &send : &reg.wr;

	pp->registered = true;
	buffer_copy(pp, &pp->out, pp->out.cpu, &msg);
	return verbena_ep_post_send(pp->ep, first, NULL);
}

/* A failed work request puts the QP in error. The helpers cannot see it, so disconnect. */
static bool succeeded(struct pingpong *pp, struct ib_wc *wc)
{
	if (wc->status == IB_WC_SUCCESS)
		return true;
	if (wc->status != IB_WC_WR_FLUSH_ERR) {
		pr_err("%s\n", ib_wc_status_msg(wc->status));
		pp->error = -EIO;
		verbena_ep_disconnect(pp->ep, VERBENA_EP_ABRUPT);
	}
	return false;
}

static void send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct pingpong *pp = cq->cq_context;

	if (succeeded(pp, wc)) {
		atomic_inc(&pp->sends_done);
		wake_up(&pp->wait);
	}
}

static void recv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct pingpong *pp = cq->cq_context;

	if (!succeeded(pp, wc))
		return;

	buffer_copy(pp, &pp->in, &pp->received, pp->in.cpu);
	if (post_receive(pp) || (listen && post_message(pp, pp->received.sequence)))
		verbena_ep_disconnect(pp->ep, VERBENA_EP_ABRUPT);
	atomic_inc_return_release(&pp->recvs_done);
	wake_up(&pp->wait);
}

/* On failure this just returns: the final callback frees whatever exists. */
static int allocate(struct pingpong *pp, struct ib_device *device)
{
	struct ib_qp_init_attr attr = {
		.cap = { .max_send_wr = SEND_DEPTH + 1, .max_send_sge = 1,
			 .max_recv_wr = 1, .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
	};
	int cq_size = attr.cap.max_send_wr + VERBENA_EP_EXTRA_SENDS +
		      attr.cap.max_recv_wr + VERBENA_EP_EXTRA_RECVS;
	int ret;

	pp->device = device;
	pp->pd = ib_alloc_pd(device, 0);
	if (IS_ERR(pp->pd))
		return PTR_ERR(pp->pd);
	pp->cq = ib_alloc_cq_any(device, pp, cq_size, IB_POLL_SOFTIRQ);
	if (IS_ERR(pp->cq))
		return PTR_ERR(pp->cq);
	pp->mr = ib_alloc_mr(pp->pd, IB_MR_TYPE_MEM_REG, DIV_ROUND_UP(size, PAGE_SIZE) + 1);
	if (IS_ERR(pp->mr))
		return PTR_ERR(pp->mr);

	ret = buffer_map(pp, &pp->out, sizeof(struct message)) ?:
	      buffer_map(pp, &pp->in, sizeof(struct message)) ?: buffer_map(pp, &pp->data, size);
	if (ret)
		return ret;
	if (ib_map_mr_sg(pp->mr, &pp->data.sg, 1, NULL, PAGE_SIZE) != 1)
		return -EINVAL;

	attr.send_cq = pp->cq;
	attr.recv_cq = pp->cq;
	return PTR_ERR_OR_ZERO(verbena_ep_create_qp(pp->ep, pp->pd, &attr)) ?: post_receive(pp);
}

static int pingpong_prepare(struct verbena_ep *ep, struct ib_device *device)
{
	static const struct verbena_conn_param param = VERBENA_CONN_PARAM_DEFAULTS;
	struct pingpong *pp = verbena_ep_get_context(ep);

	if (connect)
		return allocate(pp, device);

	if (cmpxchg(&pp->ep, NULL, ep))
		return verbena_ep_reject(ep, "busy", 4);
	pr_info("request from %pISpc\n", &verbena_ep_get_peer(ep)->addr);
	return allocate(pp, device) ?: verbena_ep_accept(ep, &param);
}

static void pingpong_closed(struct verbena_ep *ep, const struct verbena_ep_outcome *outcome)
{
	struct pingpong *pp = verbena_ep_get_context(ep);

	if (ep != READ_ONCE(pp->ep)) {
		verbena_ep_destroy(ep);
		return;
	}

	pr_info("%s\n", outcome->reject.line);
	if (!IS_ERR_OR_NULL(pp->mr))
		ib_dereg_mr(pp->mr);
	buffer_unmap(pp, &pp->out);
	buffer_unmap(pp, &pp->in);
	buffer_unmap(pp, &pp->data);
	if (!IS_ERR_OR_NULL(pp->cq))
		ib_free_cq(pp->cq);
	if (!IS_ERR_OR_NULL(pp->pd))
		ib_dealloc_pd(pp->pd);

	pp->error = pp->error ?: outcome->error;
	WRITE_ONCE(pp->over, true);
	wake_up(&pp->wait);
}

/* The final callback cannot run until this one returns, so poll the state for a disconnect. */
static int wait_for(struct pingpong *pp, atomic_t *counter, int count)
{
	unsigned long deadline = jiffies + STALL_TIMEOUT;

	while (!wait_event_timeout(pp->wait, atomic_read_acquire(counter) >= count, HZ / 10)) {
		if (verbena_ep_get_state(pp->ep) != VERBENA_EP_CONNECTED)
			return -ECONNRESET;
		if (time_after(jiffies, deadline))
			return -ETIMEDOUT;
	}
	return 0;
}

static int time_pings(struct pingpong *pp)
{
	u64 start = ktime_get_ns();
	int ret;

	for (int i = 1; i <= rounds; i++) {
		ret = post_message(pp, cpu_to_be32(i)) ?: wait_for(pp, &pp->recvs_done, i) ?:
		      wait_for(pp, &pp->sends_done, i);
		if (ret)
			return ret;
		if (be32_to_cpu(pp->received.sequence) != i)
			return -EBADMSG;
	}
	pr_info("SEND %zu bytes: %llu ns one way\n", sizeof(struct message),
		div_u64(ktime_get_ns() - start, 2 * rounds));
	return 0;
}

static int time_rdma(struct pingpong *pp, enum ib_wr_opcode opcode, const char *name)
{
	struct ib_sge sge = { pp->mr->iova, size, pp->mr->lkey };
	struct ib_rdma_wr wr = {
		.wr = { .wr_cqe = &pp->send_cqe, .sg_list = &sge, .num_sge = 1,
			.opcode = opcode, .send_flags = IB_SEND_SIGNALED },
		.remote_addr = be64_to_cpu(pp->received.addr),
		.rkey = be32_to_cpu(pp->received.rkey),
	};
	u64 start = ktime_get_ns();
	int ret = 0;

	if (size > be32_to_cpu(pp->received.length)) {
		pr_err("the server's size= is smaller than this side's\n");
		return -EMSGSIZE;
	}

	atomic_set(&pp->sends_done, 0);
	for (int i = 1; i <= rounds && !ret; i++)
		ret = wait_for(pp, &pp->sends_done, i - SEND_DEPTH) ?:
		      verbena_ep_post_send(pp->ep, &wr.wr, NULL);
	ret = ret ?: wait_for(pp, &pp->sends_done, rounds);
	if (!ret)
		pr_info("%s %u bytes: %llu MB/s\n", name, size,
			div64_u64(1000ULL * size * rounds, ktime_get_ns() - start));
	return ret;
}

static int run_test(struct pingpong *pp)
{
	u8 *pattern = kvzalloc(2 * size, GFP_KERNEL), *copy;
	int ret;

	if (!pattern)
		return -ENOMEM;
	copy = pattern + size;
	get_random_bytes(pattern, size);

	buffer_copy(pp, &pp->data, pp->data.cpu, pattern);
	ret = time_pings(pp) ?: time_rdma(pp, IB_WR_RDMA_WRITE, "WRITE");
	if (ret)
		goto out_free;

	buffer_copy(pp, &pp->data, pp->data.cpu, copy);
	ret = time_rdma(pp, IB_WR_RDMA_READ, "READ");
	if (ret)
		goto out_free;

	buffer_copy(pp, &pp->data, copy, pp->data.cpu);
	if (memcmp(copy, pattern, size))
		ret = -EBADMSG;
	else
		pr_info("data verified\n");
out_free:
	kvfree(pattern);
	return ret;
}

/* The test runs inside this callback, so the final callback cannot free its memory meanwhile. */
static void pingpong_established(struct verbena_ep *ep)
{
	struct pingpong *pp = verbena_ep_get_context(ep);
	int ret;

	if (!connect)
		return;

	ret = run_test(pp);
	pp->error = pp->error ?: ret;
	verbena_ep_disconnect(ep, ret ? VERBENA_EP_ABRUPT : VERBENA_EP_GRACEFUL);
}

static const struct verbena_ep_ops pingpong_ops = {
	.prepare	= pingpong_prepare,
	.established	= pingpong_established,
	.closed		= pingpong_closed,
};

static int run_client(struct pingpong *pp, struct net *net, struct sockaddr *addr)
{
	static const struct verbena_conn_param param = VERBENA_CONN_PARAM_DEFAULTS;
	struct verbena_ep *ep = verbena_ep_create(&pingpong_ops, pp);

	if (IS_ERR(ep))
		return PTR_ERR(ep);
	pp->ep = ep;
	return verbena_ep_connect(ep, net, NULL, addr, &param) ?:
	       wait_event_killable(pp->wait, READ_ONCE(pp->over));
}

static int run_server(struct pingpong *pp, struct net *net, struct sockaddr *addr)
{
	struct verbena_listener_attr attr = {
		.net = net, .addr = addr, .ep_ops = &pingpong_ops, .context = pp,
	};
	struct verbena_listener *listener = verbena_listener_create(&attr);
	int ret;

	if (IS_ERR(listener))
		return PTR_ERR(listener);
	ret = wait_event_killable(pp->wait, READ_ONCE(pp->over));
	verbena_listener_destroy(listener);
	return ret;
}

static int __init pingpong_init(void)
{
	static struct pingpong pp = { .send_cqe.done = send_done, .recv_cqe.done = recv_done };
	struct net *net = current->nsproxy->net_ns;
	struct sockaddr_storage addr;
	int ret;

	if (!listen == !connect || !size || size > SZ_1M || !rounds || rounds > SZ_1G ||
	    inet_pton_with_scope(net, AF_UNSPEC, listen ?: connect, port, &addr)) {
		pr_err("give an IP address in listen= or connect=, and sizes within range\n");
		return -EINVAL;
	}

	init_waitqueue_head(&pp.wait);
	if (listen)
		ret = run_server(&pp, net, (struct sockaddr *)&addr);
	else
		ret = run_client(&pp, net, (struct sockaddr *)&addr);

	if (pp.ep)
		verbena_ep_destroy(pp.ep);
	/* Wait for the endpoints of rejected requests, whose callbacks are in this module. */
	verbena_cm_barrier();
	return ret ?: pp.error;
}

static void __exit pingpong_exit(void)
{
}

module_init(pingpong_init);
module_exit(pingpong_exit);

MODULE_DESCRIPTION("In-kernel RDMA ping-pong on verbena_cm's endpoints");
MODULE_LICENSE("Dual BSD/GPL");
