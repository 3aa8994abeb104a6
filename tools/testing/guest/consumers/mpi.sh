#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Open MPI over UCX's rc_verbs, with no TCP transport.
# The suppression is for a bug of UCX's own, which Documentation/strict.rst describes.
# lab: --nodes 4 --transport {roce,ib}
# lab: --nodes 4 --strict --suppress lost-wakeup:uct_ib_iface_arm_cq
# soak: --nodes 4 --device local
. tools/testing/lib/guest.sh

check "collectives on four nodes" over_rdma $((4 << 20)) \
	on 0 timeout 240 "$RECIPES/mpi.sh" node0,node1,node2,node3 mpi_collectives
