#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Open MPI over UCX, which registers its buffers on demand.
# lab: --nodes 4 --transport roce
# soak: --nodes 4 --device local
. tools/testing/lib/guest.sh

before=$(counter page_faults)
check "collectives" over_rdma $((4 << 20)) \
	on 0 timeout 240 "$RECIPES/mpi.sh" node0,node1,node2,node3 \
	-x UCX_REG_NONBLOCK_MEM_TYPES=host mpi_collectives
check "they faulted pages in" test "$(counter page_faults)" -gt "$before"
