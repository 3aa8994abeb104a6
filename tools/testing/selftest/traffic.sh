#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The line on how much RDMA moved, and --require-rdma.
# lab: none
# timeout: 600
# shellcheck disable=SC2016
. tools/testing/lib/lab.sh

# Everything that looks like RDMA and is not: IP, and a connection that is refused.
no_rdma='ping -c 3 -i 0.1 -s 1400 node0 && ! rping -c -C 1 -a 192.168.77.1'
# 10 rounds, each of which READs and WRITEs 50,000 bytes.
megabyte='. tools/testing/lib/guest.sh
	pair "rping -s -C 10 -S 50000" "rping -c -C 10 -S 50000 -a 192.168.77.1"'
cd "$tree" || exit

moved_a_megabyte() {
	lab status --json | jq -e '.rdma | debug | .bytes >= 1000000 and .bytes < 1020000'
}

for lab in '--transport ib' '--device local,rxe' '--device siw'; do
	read -ra options <<<"$lab"
	check "$lab: a run with only IP and management fails" exits 1 \
		'^lab: --require-rdma fails the run: no RDMA traffic$' \
		lab run --keep --require-rdma "${options[@]}" -- sh -c "$no_rdma"
	check "$lab: rping" lab exec all -- bash -c "$megabyte"
	check "$lab: its bytes are counted" moved_a_megabyte
	check "$lab: also after a kill" eval 'lab kill 1 && moved_a_megabyte'
	check "$lab: down says so, and passes" exits 0 'RDMA moved 9[0-9]{2}\.. KiB' lab down
done

check "a run ends with the line" gives "lab: no RDMA traffic" \
	eval 'lab run --nodes 1 --device none -- true 2>&1 | tail -n 1'
