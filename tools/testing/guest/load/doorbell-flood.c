// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* doorbell-flood COUNT: rings an idle QP's doorbell that often, as fast as it can. */
#include <endian.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <rdma/verbena-abi.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct ibv_qp *create_qp(void)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;

	attr.send_cq = pd ? ibv_create_cq(context, 2, NULL, NULL, 0) : NULL;
	attr.recv_cq = attr.send_cq;
	return attr.send_cq ? ibv_create_qp(pd, &attr) : NULL;
}

int main(int argc, char **argv)
{
	volatile __le32 *doorbell;
	struct ibv_qp *qp;

	if (argc != 2)
		errx(2, "usage: doorbell-flood COUNT");
	qp = create_qp();
	if (!qp)
		err(1, "making a QP");
	doorbell = mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, qp->context->cmd_fd,
			(off_t)VERBENA_IB_MMAP_DOORBELL * getpagesize());
	if (doorbell == MAP_FAILED)
		err(1, "mapping the doorbell");

	for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
		*doorbell = htole32(qp->qp_num);
	return 0;
}
