#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The interface's settings for lossless RoCE, netpoll, and changes made during a recovery.
# lab: --kernel lts
# soak: --kernel latest
. tools/testing/lib/driver.sh

netdev=$RDMA_NETDEV

set_lossless() {
	dcb app add dev "$netdev" dscp-prio 26:3 && dcb pfc set dev "$netdev" prio-pfc 3:on &&
		dcb ets set dev "$netdev" prio-tc 3:1 tc-tsa 1:ets tc-bw 1:100 &&
		ethtool -A "$netdev" rx off tx off
}

is_lossless() {
	prints 'dscp-prio (26|AF31):3' dcb app show dev "$netdev" &&
		prints 'prio-pfc .*2:off 3:on' dcb pfc show dev "$netdev" &&
		prints 'prio-tc .*3:1' dcb ets show dev "$netdev" &&
		prints 'RX:\s+off' ethtool -a "$netdev"
}

# The rule fails each attempt to recover, so the recovery lasts until it is deleted.
configured_while_dead() {
	local rule status=0

	ip link set "$netdev" down && rule=$(lab-ctl fault add node1 command --op query-device) &&
		lab-ctl fault add node1 fatal && ip link set "$netdev" up &&
		retry 60 fails has_device && ip link set "$netdev" down &&
		ip link set "$netdev" mtu 1500 up && prints NO-CARRIER ip link show "$netdev" ||
		status=$?
	lab-ctl fault del "$rule" && retry 60 is_active && retry 30 ping -c 1 -W 1 node0 &&
		prints '"active_mtu": *1024' lab-ctl status --json node1 && lab-link && return $status
}

# vlan_priority TOS: the priority of the tagged packets of a connection with that type of service.
vlan_priority() {
	local status=0 capture

	ip link add link "$netdev" name vlan7 up type vlan id 7 &&
		ip address add "10.7.0.$((NODE + 1))/24" dev vlan7 &&
		retry 30 grep -qs "0a07:000$((NODE + 1))" "/sys/class/infiniband/$RDMA_DEV"/ports/1/gids/* ||
		status=$?
	sniff-priorities >/tmp/priorities &
	capture=$!
	retry 30 grep -q ready /tmp/priorities || status=$?
	agree $status && pair "ib_send_lat -R -F -n 5 -T $1" "ib_send_lat -R -F -n 5 -T $1 10.7.0.1" &&
		retry 30 grep -q "tos $1 priority $2" /tmp/priorities || status=$?
	kill $capture
	sort -u /tmp/priorities
	ip link del vlan7 && return $status
}

restore() {
	dcb app flush dev "$netdev" dscp-prio && dcb pfc set dev "$netdev" prio-pfc all:off &&
		ethtool -A "$netdev" rx on tx on && lacks dscp-prio dcb app show dev "$netdev"
}

polls_at_budget_0() {
	modprobe verbena_netpoll interface="$netdev" && rmmod verbena_netpoll
}

check "NAPI frees sent frames at a budget of 0" polls_at_budget_0
check "DCB and pause settings are accepted" set_lossless
check "the interface can be configured during a recovery" on 1 configured_while_dead
check "the settings are read back, also after a reset" is_lossless
check "the DSCP map chooses the priority on the wire" vlan_priority $((26 << 2)) 3
check "the settings can be undone" restore
