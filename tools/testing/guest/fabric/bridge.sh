#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The Ethernet interface as a bridge's port, with a namespace behind it.
# lab:
. tools/testing/lib/guest.sh

reaches_from_behind() {
	local peer status=0

	peer=$(address node0)
	ip netns add behind || return
	ip -batch - <<-EOF &&
		link add br0 up type bridge
		link add veth0 up master br0 type veth peer name veth1 netns behind
		link set $RDMA_NETDEV master br0
	EOF
		ip -n behind address add "${peer%.*}.103/24" dev veth1 &&
		ip -n behind link set veth1 up &&
		retry 60 ip netns exec behind ping -c 1 -W 1 "$peer" || status=$?
	ip link delete br0 && ip link delete veth0 && ip netns delete behind && return $status
}

check "frames pass for an address that no port has claimed" on 1 reaches_from_behind
