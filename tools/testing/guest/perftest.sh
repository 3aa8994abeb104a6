#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# perftest's six programs, connected through sockets and through the RDMA CM.
# lab: --kernel {lts,latest}
. tools/testing/lib/guest.sh

perftest() {
	local command="$* -F -d $RDMA_DEV -s 4096 -n 50"

	over_rdma $((4096 * 50)) pair "$command" "$command node0"
}

for program in ib_{send,write,read}_{lat,bw}; do
	# iWARP has no connections but the CM's.
	[ "$LAB_TRANSPORT" = iwarp ] || check "$program" perftest "$program" -x "$RDMA_GID_INDEX"
	check "$program -R" perftest "$program" -R
done
