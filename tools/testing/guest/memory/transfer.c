// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transfer.h"

static void stamp(uint8_t *memory, size_t size, uint64_t key)
{
	for (size_t at = 0; at < size; at += PAGE)
		*(uint64_t *)(memory + at) = at ^ key;
}

void transfer(struct end *end, enum ibv_wr_opcode opcode, const struct ibv_mr *local,
	      const struct ibv_mr *remote)
{
	struct ibv_sge sge = sge_of(local, 0, local->length);
	struct ibv_send_wr wr = request(end, opcode, &sge, 1);
	uint8_t *from = opcode == IBV_WR_RDMA_READ ? remote->addr : local->addr;
	uint8_t *to = opcode == IBV_WR_RDMA_READ ? local->addr : remote->addr;
	uint64_t key = now_ms() + opcode;

	stamp(from, local->length, key);
	wr.wr.rdma.remote_addr = (uintptr_t)remote->addr;
	wr.wr.rdma.rkey = remote->rkey;
	run(end, wr, IBV_WC_SUCCESS);
	for (size_t at = 0; at < local->length; at += PAGE)
		assert_int_equal(*(uint64_t *)(to + at), at ^ key);
}
