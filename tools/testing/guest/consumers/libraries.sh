#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# rsockets, multicast, connection timing, qperf and libfabric.
# lab:
# lab: --strict
. tools/testing/lib/guest.sh

server=$(address node0)

multicast() {
	local mckey=(timeout 60 stdbuf -oL mckey -m 239.1.1.1 -b "$(address "node$NODE")" -C 8 -S 1024)

	if [ "$NODE" = 0 ]; then
		"${mckey[@]}" >/tmp/mckey &
	fi
	on 0 retry 30 grep -q joined /tmp/mckey && on 1 "${mckey[@]}" -s && on 0 wait $!
}

fabric() {
	local command="fi_pingpong -p verbs -e msg -c -I 20 -S 65536"

	over_rdma $((2 << 20)) pair "$command" "$command $server"
}

stream="rstream -T verify -I 10 -C 10 -S 16384"
check "rstream" over_rdma $((3 << 20)) pair "$stream" "$stream -s $server"
check "mckey" over_rdma 8192 multicast
PAIR_STOP=1 check "cmtime" over_rdma 8192 pair "cmtime -c 16" "cmtime -c 16 -s $server"
# qperf's server tells the client its port before it listens, so the client's request is held back.
check "qperf" with_rule "node1 delay --qp 1 --time 300ms" \
	over_rdma $((1 << 20)) pair qperf \
	"qperf -cm1 -t 1 node0 rc_bw rc_rdma_read_bw rc_rdma_write_lat rc_fetch_add_mr quit"
check "fi_pingpong" fabric
