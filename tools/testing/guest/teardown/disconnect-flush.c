// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * disconnect-flush SERVER PORT FILE
 *
 * Connects, posts 128 receives, creates FILE and waits for someone to remove it. Then it
 * disconnects, and expects exactly those receives to be flushed, in order.
 */
#include <err.h>
#include <fcntl.h>
#include <rdma/rdma_verbs.h>
#include <unistd.h>

#define RECEIVES	128
#define TIMEOUT_MS	120000

static struct rdma_cm_id *connect_to(const char *server, const char *port)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, RECEIVES, 1, 1, 0 } };
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *address;
	struct rdma_cm_id *id;

	if (rdma_getaddrinfo(server, port, &hints, &address) ||
	    rdma_create_ep(&id, address, NULL, &attr) || rdma_connect(id, NULL))
		err(1, "cannot connect to %s", server);
	rdma_freeaddrinfo(address);
	return id;
}

static void wait_for_removal(const char *path)
{
	if (close(creat(path, 0600)))
		err(1, "%s", path);
	for (int waited = 0; !access(path, F_OK); waited += 10) {
		if (waited > TIMEOUT_MS)
			errx(1, "%s was never removed", path);
		usleep(10000);
	}
}

int main(int argc, char **argv)
{
	struct ibv_wc wc[RECEIVES + 1];
	struct rdma_cm_id *id;
	int count;

	if (argc != 4)
		errx(2, "usage: disconnect-flush SERVER PORT FILE");
	id = connect_to(argv[1], argv[2]);
	for (int i = 0; i < RECEIVES; i++)
		if (rdma_post_recvv(id, &wc[i], NULL, 0))
			err(1, "receive %d", i);
	wait_for_removal(argv[3]);

	/* With its own channel, the call does not wait for the peer's reply. */
	if (rdma_migrate_id(id, rdma_create_event_channel()) || rdma_disconnect(id))
		err(1, "cannot disconnect");
	count = ibv_poll_cq(id->recv_cq, RECEIVES + 1, wc);
	if (count != RECEIVES)
		errx(1, "%d completions", count);
	for (int i = 0; i < RECEIVES; i++)
		if (wc[i].status != IBV_WC_WR_FLUSH_ERR || wc[i].wr_id != (uintptr_t)&wc[i])
			errx(1, "completion %d: %s, or out of order", i,
			     ibv_wc_status_str(wc[i].status));
	return 0;
}
