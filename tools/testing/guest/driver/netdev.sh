#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The Ethernet interface, what follows it in the RDMA port, and what tools see of the device.
# lab: --kernel {lts,debug}
. tools/testing/lib/driver.sh

peer=node$((1 - NODE))
port=/sys/class/infiniband/$RDMA_DEV/ports/1
tracing=/sys/kernel/tracing

# pings HOST [OPTION...]: three, and none lost.
pings() {
	prints ' 0% packet loss' ping -c 3 -i 0.02 -W 20 "$@"
}

after_flush() {
	ip neighbour flush dev "$RDMA_NETDEV" && pings $peer && pings $peer-ip6
}

# A wrong checksum would stall the transfer, because the receiver checks each one itself.
tcp_transfer() {
	local status=0

	ethtool -K "$RDMA_NETDEV" rx off || return
	pair "iperf3 -s -1" "iperf3 -c $1 -n 8M" || status=$?
	ethtool -K "$RDMA_NETDEV" rx on && prints 'TcpInCsumErrors +0 ' nstat -asz && return $status
}

identified() {
	prints "bus-info: $FUNCTION" ethtool -i "$RDMA_NETDEV" &&
		prints 'Link detected: yes' ethtool "$RDMA_NETDEV" &&
		prints 'rx_frames: [1-9]' ethtool -S "$RDMA_NETDEV" &&
		prints 'commands [1-9]' rdma statistic show link "$RDMA_DEV/1" &&
		prints 'type GSI state RTS' rdma resource show qp &&
		prints '^100 Gb/sec \(4X EDR\)' cat "$port/rate" &&
		prints '^verbena$' modprobe --resolve-alias "$(cat "$PCI/modalias")"
}

# active_mtu NETDEV RDMA
active_mtu() {
	ip link set "$RDMA_NETDEV" mtu "$1" && prints "active_mtu:.*$2 " ibv_devinfo -d "$RDMA_DEV"
}

port_events() {
	local log=/tmp/port-events watcher status=0

	stdbuf -oL ibv_asyncwatch -d "$RDMA_DEV" >$log &
	watcher=$!
	retry 30 grep -q 'async event FD' $log &&
		lab-ctl port down "node$NODE" && retry 30 grep -q PORT_ERR $log &&
		prints DOWN cat "$port/state" &&
		lab-ctl port up "node$NODE" && retry 30 grep -q PORT_ACTIVE $log || status=$?
	kill $watcher
	cat $log
	[ $status = 0 ] && [ "$(grep -c PORT_ $log)" = 2 ]
}

new_mac() {
	local old status=0

	old=$(cat "/sys/class/net/$RDMA_NETDEV/address")
	on 1 ip link set "$RDMA_NETDEV" address 02:00:00:00:77:01 &&
		ip neighbour flush dev "$RDMA_NETDEV" && lab-link && rping_pair || status=$?
	ip link set "$RDMA_NETDEV" address "$old" && ip neighbour flush dev "$RDMA_NETDEV" &&
		lab-link && return $status
}

# has_gid HEX [PREFIX]: some GID ends so. PREFIX starts the command line.
has_gid() {
	${2-} sh -c "cat $port/gids/* 2>/dev/null" | grep -q "$1\$"
}

over_vlan() {
	local status=0

	ip link add link "$RDMA_NETDEV" name vlan7 up type vlan id 7 &&
		ip address add "10.7.0.$((NODE + 1))/24" dev vlan7 &&
		retry 30 has_gid "0a07:000$((NODE + 1))" || status=$?
	agree $status && pair "rping -s -C 3 -V" "rping -c -a 10.7.0.1 -C 3 -V" || status=$?
	ip link del vlan7 && return $status
}

make_macvlan() {
	ip netns add child &&
		ip link add link "$RDMA_NETDEV" name macvlan0 netns child type macvlan &&
		ip -n child address add 192.168.77.102/24 dev macvlan0 &&
		ip -n child link set macvlan0 up && retry 30 has_gid c0a8:4d66 "ip netns exec child"
}

from_macvlan() {
	local status=0

	on 1 make_macvlan && rping_pair "ip netns exec child" || status=$?
	on 1 ip netns del child && return $status
}

# The mode changes only once the namespace of the previous check has quite gone.
move_exclusively() {
	retry 60 rdma system set netns exclusive && ip netns add owner &&
		rdma dev set "$RDMA_DEV" netns owner && ! has_device &&
		ip link set "$RDMA_NETDEV" netns owner &&
		ip -n owner address add 192.168.77.2/24 dev "$RDMA_NETDEV" &&
		ip -n owner link set "$RDMA_NETDEV" up &&
		retry 30 has_gid c0a8:4d02 "ip netns exec owner"
}

take_back() {
	ip netns del owner && retry 60 has_device && retry 60 rdma system set netns shared && lab-link
}

exclusively() {
	local status=0

	on 1 move_exclusively && rping_pair "ip netns exec owner" || status=$?
	on 1 take_back && [ $status = 0 ] && rping_pair
}

traced() {
	mountpoint -q $tracing || mount -t tracefs tracefs $tracing
	write 1 $tracing/events/verbena/enable && verbs_case page_sizes &&
		write 0 $tracing/events/verbena/enable && rmmod verbena_verbs_cases &&
		prints 'verbena_cmd: .* CREATE_QP id=[0-9]+ err=0' cat $tracing/trace &&
		grep 'verbena_qp_transition: .* RTR -> RTS' $tracing/trace &&
		grep 'verbena_async_event: .* QP_' $tracing/trace &&
		grep 'verbena_completion_error: .* remote access error: vendor_err=[1-9]' $tracing/trace
}

check "no ping is lost after neighbours are flushed" after_flush
check "jumbo frames pass whole" pings $peer -M "do" -s 8972
check "TCP is cut and summed by the adapter" \
	prints 'tcp-segmentation-offload: on' ethtool -k "$RDMA_NETDEV"
check "those frames are right over IPv4" tcp_transfer node0
check "and over IPv6" tcp_transfer node0-ip6
check "tools identify the device" identified
check "netdev MTU 1500 gives active MTU 1024" active_mtu 1500 1024
check "netdev MTU 9000 gives active MTU 4096" active_mtu 9000 4096
check "a link flap raises one event each way" on 1 port_events
check "RDMA follows a new MAC address" new_mac
check "RDMA over a VLAN" over_vlan
check "RDMA from a macvlan in a namespace" from_macvlan
check "the device moves to a namespace, and returns when that goes" exclusively
check "commands, transitions and errors are traced" on 0 traced
