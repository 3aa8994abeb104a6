#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Wireshark decodes the capture of an InfiniBand port.
# lab: --transport ib
. tools/testing/lib/tap.sh

pcap=$VERBENA_LAB/infiniband.pcap

# A ping is repeated until it shows, so that the capture is known to have started.
started() {
	lab exec 1 -- ping -c 1 node0 && [ "$(stat -c %s "$pcap")" -gt 24 ]
}

traffic() {
	# shellcheck disable=SC2016
	retry 60 started && lab exec all -- bash -c '
		. tools/testing/lib/guest.sh
		on 1 ibnetdiscover && on 1 perfquery 1 1 &&
			pair "rping -s -V -C 2 -S 10000" "rping -c -V -C 2 -S 10000 -a node0" &&
			pair "ibv_ud_pingpong -n 2 -g 0" "ibv_ud_pingpong -n 2 -g 0 node0"'
}

decode() {
	tshark -r "$pcap" -T fields -e frame.protocols -e _ws.col.Info -e infiniband.grh.dgid \
		>"$pcap.txt"
}

verbena capture node1 -w "$pcap" &
check "traffic flows during a capture" traffic
kill -INT $!
check "the capture ends" wait $!
check "tshark reads it" decode
check "no packet is malformed" fails grep -i malformed "$pcap.txt"
for text in 'SubnGet(NodeInfo)' 'SubnGetResp(NodeInfo)' 'PortCounters' 'CM: ConnectRequest' \
	'RDMA Read Response Middle' 'RDMA Write First' 'Echo (ping) request' 'UD Send Only.*fe80::'; do
	check "it shows $text" grep -q "$text" "$pcap.txt"
done
