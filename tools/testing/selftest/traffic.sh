#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What the lab counts as RDMA traffic, on each kind of device.
# lab: --transport ib
# lab: --device local,rxe
# lab: --kernel debug --device siw
. tools/testing/lib/tap.sh

# Everything that could be mistaken for RDMA: IP, and a connection that is refused.
ip_and_management() {
	lab exec --timeout 120 1 -- bash -c '. tools/testing/lib/tap.sh
		ping -c 3 -i 0.1 -s 1400 node0 &&
		prints "REJECTED|Connection refused" timeout 10 rping -c -a 192.168.77.1'
}

# Ten rounds, each of which READs and WRITEs 50,000 bytes.
megabyte() {
	lab exec --timeout 200 all -- bash -c '. tools/testing/lib/guest.sh
		pair "rping -s -C 10 -S 50000" "rping -c -C 10 -S 50000 -a 192.168.77.1"'
}

moved_a_megabyte() {
	lab status --json | jq -e '.rdma | debug | .bytes >= 1000000 and .bytes < 1020000'
}

check "ping, and a refused connection" ip_and_management
check "they do not count" prints '^no RDMA traffic$' lab status
check "rping" megabyte
check "its bytes are counted" moved_a_megabyte
check "also after a kill" eval 'lab kill 1 && moved_a_megabyte'
