#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# With the guard on, an address moves between guests, and a bond shares one.
# lab: --rails 2 --port-option network=default --serve-arg=--address-guard=on
. tools/testing/lib/driver.sh

vip=192.168.77.50

# has_gid HEX: some GID of some device ends so.
has_gid() {
	cat /sys/class/infiniband/*/ports/1/gids/* 2>/dev/null | grep -q "$1\$"
}

add_vip() {
	ip address add $vip/24 dev "$RDMA_NETDEV" && retry 30 has_gid c0a8:4d32
}

waits_for_node1() {
	prints "waiting +for $vip, which port node1 holds" lab-ctl status node0
}

moves() {
	on 1 add_vip && on 0 add_vip && waits_for_node1 &&
		on 1 ip address del $vip/24 dev "$RDMA_NETDEV" &&
		retry 30 lacks waiting lab-ctl status node0 &&
		pair "rping -s -a $vip -C 3 -V" "rping -c -a $vip -C 3 -V"
}

make_bond() {
	modprobe bonding max_bonds=0 && ip -batch - <<-EOF && retry 30 has_gid c0a8:4d02
		address flush dev $RDMA_NETDEV
		link set $RDMA_NETDEV down
		link add bond0 mtu 9000 type bond mode active-backup miimon 100
		link set $RDMA_NETDEV master bond0
		link set $RDMA_NETDEV_R1 master bond0
		link set bond0 up
		address add 192.168.77.2/24 dev bond0
	EOF
}

failed_over() {
	grep -q 'c0a8:4d02$' "/sys/class/infiniband/$RDMA_DEV_R1"/ports/1/gids/* 2>/dev/null
}

fail_over() {
	lab-ctl port down node1 && retry 30 failed_over && retry 30 ping -c 1 -W 1 node0
}

bond_survives() {
	on 1 make_bond && on 1 retry 30 ping -c 1 -W 1 node0 && rping_pair && on 1 fail_over &&
		rping_pair
}

# Or the second port would answer ARP for the first one's addresses.
ip address flush dev "$RDMA_NETDEV_R1"
ip link set "$RDMA_NETDEV_R1" down
ip neighbour flush all

check "a claim waits, is shown, and takes effect when the holder lets go" moves
check "RDMA works on a bond, before and after it fails over" bond_survives
