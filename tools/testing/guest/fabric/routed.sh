#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# With the guard on: two subnets joined by a router behind an uplink, and more pods than MACs.
# soak: --nodes 3 --device verbena,verbena,rxe --serve-arg=--address-guard=on
. tools/testing/lib/guest.sh

become_router() {
	rdma link delete "$RDMA_DEV" &&
		ip address add 10.75.0.254/24 dev "$RDMA_NETDEV" &&
		ip address add 10.75.1.254/24 dev "$RDMA_NETDEV" &&
		sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.{all,"$RDMA_NETDEV"}.send_redirects=0
}

has_gid() {
	grep -qs "$1\$" "/sys/class/infiniband/$RDMA_DEV"/ports/1/gids/*
}

join_subnet() {
	ip address add "10.75.$NODE.1/24" dev "$RDMA_NETDEV" &&
		ip route add "10.75.$((1 - NODE)).0/24" via "10.75.$NODE.254" &&
		retry 30 has_gid "0a4b:0${NODE}01"
}

through_router() {
	on 2 become_router && on 0 join_subnet && on 1 join_subnet &&
		pair "rping -s -a 10.75.0.1 -C 3 -V" "rping -c -a 10.75.0.1 -C 3 -V"
}

last_pod_pings() {
	printf "link add link $RDMA_NETDEV name pod%d up type macvlan\n" {1..140} | ip -batch - &&
		ip netns add last &&
		ip link add link "$RDMA_NETDEV" name pod netns last type macvlan &&
		ip -n last address add 192.168.77.170/24 dev pod && ip -n last link set pod up &&
		retry 60 ip netns exec last ping -c 1 -W 1 192.168.77.1
}

check "RoCE is routed between two ports of one switch" through_router
check "a pod that fits in no table gets its frames" on 1 last_pod_pings
