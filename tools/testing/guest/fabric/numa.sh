#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What libraries choose a rail by: its NUMA node and its speed.
# lab: --nodes 1 --cpus 2 --rails 2 --numa 2 --port-option speed=200
. tools/testing/lib/guest.sh

# is_on DEVICE NODE
is_on() {
	prints "^$2\$" cat "/sys/class/infiniband/$1/device/numa_node" &&
		prints "^$2\$" cat "/sys/class/infiniband/$1/device/local_cpulist"
}

# Each node's RAM is a file of its own, which the adapter must map.
moves_data() {
	local server

	rping -s -a "$(address node0r1)" -C 3 -V &
	server=$!
	retry 60 prints LISTEN rdma resource show cm_id &&
		taskset -c 1 rping -c -a "$(address node0r1)" -C 3 -V && wait $server
}

check "rail 0 is on NUMA node 0" is_on "$RDMA_DEV" 0
check "rail 1 is on NUMA node 1" is_on "$RDMA_DEV_R1" 1
check "the rails have the speed that was set" \
	prints '^200 Gb/sec' cat "/sys/class/infiniband/$RDMA_DEV_R1/ports/1/rate"
check "RDMA reaches the second node's RAM" moves_data
