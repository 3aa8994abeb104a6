#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# perftest's six programs, connected through sockets and through the RDMA CM.
# quick: --transport {roce,iwarp,ib}
# lab: --kernel latest
# lab: --strict
# soak: --transport ib --env BOTH_WAYS=1
. tools/testing/lib/guest.sh

transfers() {
	over_rdma $((4096 * 50)) perftest "$@" -s 4096 -n 50
}

for program in ib_{send,write,read}_{lat,bw}; do
	# iWARP has no connections but the CM's.
	[ "$LAB_TRANSPORT" = iwarp ] || check "$program" transfers "$program" -x "$RDMA_GID_INDEX"
	# On InfiniBand the CM's way is slow, and one program shows that it works.
	[[ $LAB_TRANSPORT = ib && $program != ib_write_bw && -z ${BOTH_WAYS-} ]] ||
		check "$program -R" transfers "$program" -R
done
