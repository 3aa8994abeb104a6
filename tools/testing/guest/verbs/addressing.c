// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* GIDs, MTUs, datagrams, multicast and raw frames. */
#include <arpa/inet.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/if_ether.h>
#include <sys/ioctl.h>

#include "fixture.h"

#define MULTICAST_QPN	0xffffff

static void reply_to_a_datagram(void)
{
	struct end *end = new_pair(OPTIONS(.type = IBV_QPT_UD));
	struct ibv_ah_attr address = own_address();
	struct end *peer = end->peer;
	struct ibv_wc wc;

	receive(peer, 200, 1);
	post(end, IBV_WR_SEND, 64, 2);
	expect(end->cq, IBV_WC_SUCCESS, 2);
	wc = expect(peer->cq, IBV_WC_SUCCESS, 1);
	assert_int_equal(wc.byte_len, GRH + 64);
	assert_int_equal(wc.src_qp, end->qp->qp_num);
	assert_int_equal(wc.wc_flags & IBV_WC_GRH, is_infiniband() ? 0 : IBV_WC_GRH);
	/* UCX tells the two kinds of header apart by this. */
	assert_int_equal(wc.sl, IN6_IS_ADDR_V4MAPPED(&address.grh.dgid) ? 2 : 0);
	peer->ah = ibv_create_ah_from_wc(pd, &wc, (struct ibv_grh *)peer->buffer, PORT);
	assert_non_null(peer->ah);
	exchange(peer);
}

static void every_gid_reaches_itself(void **state)
{
	struct ibv_gid_entry gids[32];
	ssize_t count = ibv_query_gid_table(context, gids, ARRAY_SIZE(gids), 0);

	/* On Ethernet: link-local, IPv4 and IPv6. */
	assert_true(count >= (is_infiniband() ? 1 : 3));
	for (ssize_t i = 0; i < count; i++) {
		gid_index = (int)gids[i].gid_index;
		exchange(new_pair(OPTIONS()));
		exchange(new_pair(OPTIONS(.type = IBV_QPT_UC)));
		reply_to_a_datagram();
	}
}

static void a_larger_path_mtu_than_the_peers_fails(void **state)
{
	struct end *end = new_end(OPTIONS(.mtu = IBV_MTU_4096));

	connect_ends(end, new_end(OPTIONS(.mtu = IBV_MTU_1024)));
	post(end, IBV_WR_RDMA_WRITE, 8 * KiB, 0);
	expect(end->cq, IBV_WC_REM_INV_REQ_ERR, 0);
}

static void datagrams_that_do_not_fit_are_not_delivered(void **state)
{
	struct end *end = new_pair(OPTIONS(.type = IBV_QPT_UD));
	struct ibv_send_wr wr = request(end, IBV_WR_SEND, NULL, 0);
	uint64_t drops = read_counter("drop_qkey");

	receive(end->peer, BUFFER_SIZE, 1);
	wr.wr.ud.remote_qkey++;
	run(end, wr, IBV_WC_SUCCESS);
	post(end, IBV_WR_SEND, 4 * KiB, 0);
	expect(end->cq, IBV_WC_SUCCESS, 0);
	assert_int_equal(expect(end->peer->cq, IBV_WC_SUCCESS, 1).byte_len, GRH + 4 * KiB);
	assert_int_equal(read_counter("drop_qkey"), drops + 1);
	post(end, IBV_WR_SEND, 4 * KiB + 1, 0);
	expect(end->cq, IBV_WC_LOC_LEN_ERR, 0);
}

static void uc_drops_what_it_cannot_take_and_goes_on(void **state)
{
	struct end *end = new_pair(OPTIONS(.type = IBV_QPT_UC));
	uint64_t drops = read_counter("drop_no_receive"), deadline = now_ms() + TIMEOUT_MS;

	post(end, IBV_WR_SEND, 5000, 0);
	expect(end->cq, IBV_WC_SUCCESS, 0);
	while (read_counter("drop_no_receive") == drops)
		assert_true(now_ms() < deadline);

	fill(end->buffer, 9000, 3);
	receive(end->peer, 0, 1);
	post(end, IBV_WR_RDMA_WRITE_WITH_IMM, 9000, 0);
	assert_int_equal(expect(end->peer->cq, IBV_WC_SUCCESS, 1).byte_len, 9000);
	assert_filled(end->peer->buffer, 9000, 3);
}

GROUP(addressing,
      TEST(every_gid_reaches_itself),
      TEST(a_larger_path_mtu_than_the_peers_fails),
      TEST(datagrams_that_do_not_fit_are_not_delivered),
      TEST(uc_drops_what_it_cannot_take_and_goes_on))

static void multicast_reaches_each_attached_qp(void **state)
{
	struct end *stays = new_pair(OPTIONS(.type = IBV_QPT_UD)), *leaves = stays->peer;
	struct ibv_ah_attr address = own_address();
	struct ibv_send_wr wr = request(stays, IBV_WR_SEND, NULL, 0);
	union ibv_gid *group = &address.grh.dgid;

	assert_int_equal(inet_pton(AF_INET6, "::ffff:239.1.2.3", group), 1);
	wr.wr.ud.ah = ibv_create_ah(pd, &address);
	wr.wr.ud.remote_qpn = MULTICAST_QPN;
	assert_non_null(wr.wr.ud.ah);
	assert_ok(ibv_attach_mcast(stays->qp, group, 0));
	assert_ok(ibv_attach_mcast(leaves->qp, group, 0));

	for (int round = 0; round < 2; round++) {
		receive(stays, GRH, round);
		receive(leaves, GRH, round);
		run(new_pair(OPTIONS(.type = IBV_QPT_UD)), wr, IBV_WC_SUCCESS);
		expect(stays->cq, IBV_WC_SUCCESS, round);
		if (round) {
			expect_nothing(leaves->cq);
		} else {
			expect(leaves->cq, IBV_WC_SUCCESS, round);
			assert_ok(ibv_detach_mcast(leaves->qp, group, 0));
		}
	}
	assert_int_equal(ibv_destroy_qp(stays->qp), EBUSY);
}

struct arp_frame {
	struct ether_header ethernet;
	struct ether_arp arp;
};

static void find_ipv4(const char *name, uint8_t *address)
{
	struct addrinfo hints = { .ai_family = AF_INET }, *found;

	assert_ok(getaddrinfo(name, NULL, &hints, &found));
	memcpy(address, &((struct sockaddr_in *)found->ai_addr)->sin_addr, 4);
	freeaddrinfo(found);
}

static void build_arp_request(struct arp_frame *frame)
{
	bool on_node0 = !strcmp(getenv("NODE") ?: "0", "0");
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct ifreq netdev = {};

	snprintf(netdev.ifr_name, sizeof(netdev.ifr_name), "%s", getenv("RDMA_NETDEV") ?: "");
	assert_ok(ioctl(fd, SIOCGIFHWADDR, &netdev));
	close(fd);
	*frame = (struct arp_frame){
		.ethernet.ether_type = htons(ETHERTYPE_ARP),
		.arp.ea_hdr = { htons(ARPHRD_ETHER), htons(ETHERTYPE_IP), ETH_ALEN, 4,
				htons(ARPOP_REQUEST) },
	};
	memset(frame->ethernet.ether_dhost, 0xff, ETH_ALEN);
	memcpy(frame->ethernet.ether_shost, netdev.ifr_hwaddr.sa_data, ETH_ALEN);
	memcpy(frame->arp.arp_sha, netdev.ifr_hwaddr.sa_data, ETH_ALEN);
	find_ipv4(on_node0 ? "node0" : "node1", frame->arp.arp_spa);
	find_ipv4(on_node0 ? "node1" : "node0", frame->arp.arp_tpa);
}

static struct ibv_flow *steer_arp_to(struct ibv_qp *qp, uint32_t flags)
{
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_eth eth;
	} rule = {
		{ .size = sizeof(rule), .num_of_specs = 1, .port = PORT, .flags = flags },
		{ .type = IBV_FLOW_SPEC_ETH, .size = sizeof(rule.eth),
		  .val.ether_type = htons(ETHERTYPE_ARP), .mask.ether_type = 0xffff },
	};

	return ibv_create_flow(qp, &rule.attr);
}

/* On node 0; the kernel of node 1 answers. */
static void a_raw_qp_sends_and_receives_frames(void **state)
{
	struct end *end = new_pair(OPTIONS(.type = IBV_QPT_RAW_PACKET));
	struct arp_frame *asked = (void *)end->buffer, *seen;
	struct end *listener = end->peer;
	struct ibv_recv_wr *bad;
	struct ibv_flow *flow;

	for (uint64_t i = 0; i < listener->options.depth; i++) {
		struct ibv_sge sge = sge_of(listener->mr, i * 2 * KiB, 2 * KiB);
		struct ibv_recv_wr wr = { .wr_id = sge.addr, .sg_list = &sge, .num_sge = 1 };

		assert_ok(ibv_post_recv(listener->qp, &wr, &bad));
	}
	flow = steer_arp_to(listener->qp, IBV_FLOW_ATTR_FLAGS_DONT_TRAP);
	assert_non_null(flow);
	build_arp_request(asked);
	post(end, IBV_WR_SEND, ETH_ZLEN, 0);
	expect(end->cq, IBV_WC_SUCCESS, 0);
	do {
		seen = (void *)next_completion(listener->cq).wr_id;
	} while (seen->ethernet.ether_type != htons(ETHERTYPE_ARP) ||
		 seen->arp.arp_op != htons(ARPOP_REPLY));
	assert_memory_equal(seen->arp.arp_spa, asked->arp.arp_tpa, 4);
	assert_memory_equal(seen->ethernet.ether_dhost, asked->ethernet.ether_shost, ETH_ALEN);
	assert_ok(ibv_destroy_flow(flow));
	assert_refused(steer_arp_to(new_end(OPTIONS(.type = IBV_QPT_UD))->qp, 0), EOPNOTSUPP);
}

static int move_wq(struct ibv_wq *wq, enum ibv_wq_state state)
{
	return ibv_modify_wq(wq, &(struct ibv_wq_attr){ IBV_WQ_ATTR_STATE, .wq_state = state });
}

static void a_work_queue_receives_for_an_rss_qp_and_flushes(void **state)
{
	struct end *end = new_pair(OPTIONS(.type = IBV_QPT_RAW_PACKET));
	struct ibv_cq *cq = new_cq(32);
	struct ibv_wq_init_attr init = { .max_wr = 8, .max_sge = 1, .pd = pd, .cq = cq };
	struct ibv_wq *wq = ibv_create_wq(context, &init);
	struct ibv_rwq_ind_table_init_attr entries = { .ind_tbl = &wq };
	uint8_t key[40] = {};
	struct ibv_qp_init_attr_ex rss = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE |
			     IBV_QP_INIT_ATTR_RX_HASH,
		.pd = pd,
		.rx_hash_conf = { IBV_RX_HASH_FUNC_TOEPLITZ, sizeof(key), key, IBV_RX_HASH_INNER },
	};
	struct ibv_sge sge = sge_of(end->peer->mr, 0, 2 * KiB);
	struct ibv_recv_wr wr = { .wr_id = 7, .sg_list = &sge, .num_sge = 1 }, *bad;
	struct ibv_flow *flow;
	struct ibv_qp *qp;

	assert_non_null(wq);
	assert_int_equal(ibv_post_wq_recv(wq, &wr, &bad), EINVAL);
	assert_ok(move_wq(wq, IBV_WQS_RDY));
	assert_ok(ibv_post_wq_recv(wq, &wr, &bad));

	rss.rwq_ind_tbl = ibv_create_rwq_ind_table(context, &entries);
	assert_refused(ibv_create_qp_ex(context, &rss), EOPNOTSUPP);
	rss.rx_hash_conf.rx_hash_fields_mask = device.rss_caps.rx_hash_fields_mask;
	qp = ibv_create_qp_ex(context, &rss);
	assert_non_null(qp);
	flow = steer_arp_to(qp, IBV_FLOW_ATTR_FLAGS_DONT_TRAP);
	assert_non_null(flow);
	build_arp_request((void *)end->buffer);
	post(end, IBV_WR_SEND, ETH_ZLEN, 0);
	assert_int_equal(expect(cq, IBV_WC_SUCCESS, 7).qp_num, wq->wq_num);
	assert_ok(ibv_destroy_flow(flow));

	assert_ok(ibv_post_wq_recv(wq, &wr, &bad));
	assert_ok(move_wq(wq, IBV_WQS_ERR));
	expect(cq, IBV_WC_WR_FLUSH_ERR, 7);
	assert_int_equal(move_wq(wq, IBV_WQS_RDY), EINVAL);
	assert_ok(move_wq(wq, IBV_WQS_RESET));
	assert_ok(move_wq(wq, IBV_WQS_RDY));

	assert_int_equal(ibv_destroy_wq(wq), EBUSY);
	assert_ok(ibv_destroy_qp(qp));
	assert_ok(ibv_destroy_rwq_ind_table(rss.rwq_ind_tbl));
	assert_ok(ibv_destroy_wq(wq));
}

GROUP(ethernet,
      TEST(multicast_reaches_each_attached_qp),
      TEST(a_raw_qp_sends_and_receives_frames),
      TEST(a_work_queue_receives_for_an_rss_qp_and_flushes))
