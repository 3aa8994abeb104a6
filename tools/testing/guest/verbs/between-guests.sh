#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What tools check of the device, and traffic on each GID, at each MTU and driven by events.
# lab:
. tools/testing/lib/guest.sh

sysfs=/sys/class/infiniband/$RDMA_DEV

has_an_identity() {
	local guids

	guids=$(lab-sync "$(<"$sysfs/node_guid")" | xargs -n 1 | sort -u)
	[ "$(grep -cv 0000:0000:0000:0000 <<<"$guids")" = "$NODES" ] &&
		prints '/bus/pci$' realpath "$sysfs/device/subsystem" &&
		prints '^[0-9]+ Gb/sec \((1|2|4|8|12)X [SDQFEHN]DR\)' cat "$sysfs/ports/1/rate"
}

# A busy host makes the kernel complain of its clocks at any time.
kernel_log() {
	dmesg | sed '/clocksource\|hrtimer\|sched\|workqueue\|crng/d'
}

probing_is_quiet() {
	local before

	before=$(kernel_log)
	fi_info -p verbs >/dev/null && diff <(echo "$before") <(kernel_log)
}

# In the order of the addresses, which puts the two nodes' subnets in the same order.
gid_indices() {
	ibv_devinfo -v -d "$RDMA_DEV" | sed -n 's/.*GID\[ *\([0-9]*\)\]:\s*/\1 /p' |
		sort -s -k 2 | cut -d ' ' -f 1
}

has_gids() {
	[ "$(gid_indices | wc -l)" = "$1" ]
}

pingpong_on_every_gid() {
	local index program

	for index in $(gid_indices); do
		for program in ibv_rc_pingpong ibv_ud_pingpong; do
			program+=" -d $RDMA_DEV -g $index -n 20 -s 1000 -c -e"
			pair "$program" "$program node0" || return
		done
	done
}

add_vlan() {
	local gids

	gids=$(gid_indices | wc -l)
	ip link add link "$RDMA_NETDEV" name vlan5 type vlan id 5 &&
		echo 0 >/proc/sys/net/ipv6/conf/vlan5/accept_dad &&
		ip link set vlan5 up && retry 30 has_gids $((gids + 1)) &&
		ip address add "192.168.5.$((NODE + 1))/24" dev vlan5 &&
		retry 30 has_gids $((gids + 2)) &&
		ip address add "fd05::$((NODE + 1))/64" dev vlan5 && retry 30 has_gids $((gids + 3))
}

active_mtu_follows() {
	ip link set "$RDMA_NETDEV" mtu "$1" && prints "active_mtu:\s+$2 " ibv_devinfo -d "$RDMA_DEV"
}

check "identity: PCI parent, unique GUID, standard rate" has_an_identity
check "probing the limits leaves nothing in the kernel log" on 0 probing_is_quiet
check "a VLAN gets its GIDs" add_vlan
check "ping-pong on every GID" pingpong_on_every_gid
check "every GID reaches itself, a VLAN's too" on 0 verbs-test addressing.every_gid_reaches_itself
ip link del vlan5
check "netdev MTU 1500 gives 1024" active_mtu_follows 1500 1024
check "netdev MTU 9000 gives 4096" active_mtu_follows 9000 4096

rping_to_oneself() {
	local server before

	before=$(count_listeners) || true
	timeout 60 rping -s -V -C 10 &
	server=$!
	retry 60 listening_or_gone "$before" $server &&
		timeout 60 rping -c -V -C 10 -a "$(address "node$NODE")" && wait $server
}

check "rping to one's own address" rping_to_oneself
