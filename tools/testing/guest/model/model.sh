#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Seeded random traffic against a model in plain memory, between guests and within one.
# lab:
# lab: --cpus 4
# soak: --cpus 4 --kernel debug
# soak: --iommu
# soak: --transport {ib,iwarp}
. tools/testing/lib/guest.sh

threads=$(nproc)

# model HOST0 HOST1 OPTION...: each node runs a client, of the server on the host named for it.
model() {
	local host=${*:NODE+1:1} server status=0

	verbs-model -t "$threads" &
	server=$!
	lab-sync
	verbs-model -t "$threads" "${@:3}" -s "$((++seed * 2 + NODE))" "$host" || status=1
	[ $status = 0 ] || kill $server
	wait $server && return $status
}

seed=0
check "model: between guests" over_rdma $((64 << 20)) model node1 node0 -q 8 -m 32
check "model: small messages" model node1 node0 -q 8 -m 2 -l 1500
check "model: large messages" model node1 node0 -q 4 -m 32 -l 1500000
check "model: one-sided" model node1 node0 -o -m 4
check "model: within a guest" model node0 node1 -q 8 -m 16
