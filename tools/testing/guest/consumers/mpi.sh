#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Open MPI over UCX's rc_verbs, with no TCP transport.
# lab: --nodes 4 --transport {roce,ib}
# lab: --nodes 4 --strict
# soak: --nodes 4 --device local
. tools/testing/lib/guest.sh

check "collectives on four nodes" over_rdma $((4 << 20)) \
	on 0 timeout 240 "$RECIPES/mpi.sh" node0,node1,node2,node3 mpi_collectives
