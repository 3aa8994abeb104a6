// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Counts what reaches the QPs of rxe and siw, for the lab's line on how much RDMA moved. siw has
 * no counters, and rxe's include the connection manager's packets.
 */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/udp.h>
#include <rdma/ib_pack.h>
#include <rdma/ib_verbs.h>

#define ICRC_BYTES 4

static atomic64_t packets, bytes;

static void count(size_t length)
{
	atomic64_inc(&packets);
	atomic64_add(length, &bytes);
}

/* The arguments are (struct rxe_qp *, struct sk_buff *), and an rxe_qp starts with its ib_qp. */
static int count_rxe_packet(struct kprobe *probe, struct pt_regs *regs)
{
	const struct ib_qp *qp = (void *)regs_get_kernel_argument(regs, 0);
	const struct sk_buff *skb = (void *)regs_get_kernel_argument(regs, 1);

	if (qp->qp_type != IB_QPT_GSI)
		count(ntohs(udp_hdr(skb)->len) - IB_UDP_BYTES - IB_BTH_BYTES - ICRC_BYTES);
	return 0;
}

/* This is the reader of an established connection, and its fourth argument is a length. */
static int count_siw_data(struct kprobe *probe, struct pt_regs *regs)
{
	count(regs_get_kernel_argument(regs, 3));
	return 0;
}

static struct kprobe rxe_request = {
	.symbol_name = "rxe_resp_queue_pkt",
	.pre_handler = count_rxe_packet,
};

static struct kprobe rxe_response = {
	.symbol_name = "rxe_comp_queue_pkt",
	.pre_handler = count_rxe_packet,
};

static struct kprobe siw_data = {
	.symbol_name = "siw_tcp_rx_data",
	.pre_handler = count_siw_data,
};

static struct kprobe *rxe_probes[] = { &rxe_request, &rxe_response };

static bool siw;
module_param(siw, bool, 0444);
MODULE_PARM_DESC(siw, "Count for siw, in place of rxe");

static int show_totals(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%lld %lld\n", atomic64_read(&packets), atomic64_read(&bytes));
}

static const struct kernel_param_ops totals_ops = { .get = show_totals };
module_param_cb(totals, &totals_ops, NULL, 0444);
MODULE_PARM_DESC(totals, "Packets and bytes so far");

static int __init meter_init(void)
{
	if (siw)
		return register_kprobe(&siw_data);
	return register_kprobes(rxe_probes, ARRAY_SIZE(rxe_probes));
}
module_init(meter_init);

static void __exit meter_exit(void)
{
	if (siw)
		unregister_kprobe(&siw_data);
	else
		unregister_kprobes(rxe_probes, ARRAY_SIZE(rxe_probes));
}
module_exit(meter_exit);

MODULE_DESCRIPTION("Count the traffic of rxe and siw in a lab guest");
MODULE_LICENSE("Dual BSD/GPL");
