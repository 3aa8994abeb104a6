#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# `verbena capture` of local traffic, judged by tshark and scapy.
# lab:
. tools/testing/lib/tap.sh

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
pcap=$work/node0.pcap

# in_guests SERVER CLIENT
in_guests() {
	# shellcheck disable=SC2016
	lab exec all -- bash -c '. tools/testing/lib/guest.sh; pair "$@"' - "$@"
}

# shellcheck disable=SC2016
both() {
	in_guests "$*"' -d $RDMA_DEV' "$*"' -d $RDMA_DEV node0'
}

# shellcheck disable=SC2016
make_traffic() {
	lab exec node0 -- ping -c 1 node1 &&
		in_guests "rping -s -C 2 -S 10001" "rping -c -C 2 -S 10001 -a 192.168.77.1" &&
		in_guests "rping -s -C 2 -a ::" "rping -c -C 2 -a fd77::1" &&
		both 'ibv_uc_pingpong -c -n 2 -s 3001 -g $RDMA_GID_INDEX' &&
		both 'ibv_ud_pingpong -c -n 2 -s 99 -g $RDMA_GID_INDEX' &&
		both 'ib_atomic_bw -F -n 5 -x $RDMA_GID_INDEX'
}

record() {
	local recorder

	verbena capture node0 -w "$pcap" --json >"$work/summary" &
	recorder=$!
	retry 30 test -s "$pcap" && make_traffic && kill $recorder && wait $recorder &&
		jq -e '.packets > 50 and .missed == 0' "$work/summary"
}

dissect() {
	tshark -r "$pcap" -o ip.check_checksum:TRUE -T fields -E occurrence=f -E separator=, \
		-e infiniband.bth.opcode -e _ws.col.Protocol -e _ws.col.Info -e _ws.malformed \
		-e ip.checksum.status >"$work/fields"
}

none_is_malformed() {
	dissect && fails grep -E 'Malformed|,0$' "$work/fields"
}

shows() {
	local pattern

	for pattern; do
		grep -qE "$pattern" "$work/fields" || ! echo "nothing matches $pattern" || return
	done
}

to_a_pipe() {
	verbena capture node0 -w - -c 2 -s 64 >"$work/short" &
	retry 30 test -s "$work/short" && lab exec node0 -- ping -c 1 -s 1000 node1 && wait $! &&
		[ "$(stat -c %s "$work/short")" -le $((24 + 2 * (16 + 64))) ] &&
		[ "$(tcpdump -r - <"$work/short" | wc -l)" = 2 ]
}

# shellcheck disable=SC2016
past_a_stopped_reader() {
	local recorder

	verbena capture node0 -w "$work/stopped" --json >"$work/summary" &
	recorder=$!
	retry 30 test -s "$work/stopped" && kill -STOP $recorder &&
		both 'ib_write_bw -F -s 1048576 -n 64 -x $RDMA_GID_INDEX' &&
		kill $recorder && kill -CONT $recorder && wait $recorder &&
		jq -e '.missed > 0 and .packets + .missed >= 64 * 256' "$work/summary"
}

check "record RC, UC, UD and CM traffic" record
check "tshark finds no malformed packet" none_is_malformed
check "tshark names the operations" shows ',ICMP,' ConnectRequest ConnectReply ReadyToUse \
	'RC Send Only' 'RC RDMA Write First' 'RC RDMA Read Request' 'RC RDMA Read Response Middle' \
	'RC Acknowledge' 'RC Fetch Add' 'RC Atomic Acknowledge' 'UC Send Last' 'UD Send Only'
check "scapy computes the same ICRCs" tools/testing/lab/check-icrc "$pcap"
check "the file is private" test "$(stat -c %a "$pcap")" = 600
check "a count and a snap length, to standard output" to_a_pipe
check "traffic passes a stopped reader" past_a_stopped_reader
check "a full disk is an error" prints "No space left" verbena capture node0 -w /dev/full
