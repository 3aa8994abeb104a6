#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# iWARP's rules and failures, and connections between nodes in number.
# lab: --kernel debug --transport iwarp
# soak: --kernel lts --transport iwarp
. tools/testing/lib/guest.sh

server=$(address node0)
absent=${server%.*}.200

rules() {
	local status=0

	# A neighbour that exists for IP, as one behind an uplink does.
	ip neighbour replace "$absent" lladdr 02:00:00:00:00:c8 dev "$RDMA_NETDEV" || return
	iwarp_rules "$server" "$(address node0-ip6)" "$absent" || status=$?
	ip neighbour delete "$absent" dev "$RDMA_NETDEV"
	return $status
}

nothing_left() {
	[ -z "$(rdma resource show cm_id)$(rdma resource show qp)" ]
}

on 0 rules || exit
check "the log says why another host is unreachable" \
	on 0 prints "cannot connect to $absent: not an iWARP port" dmesg
check "on-demand paging is not advertised" lacks ODP_SUPPORT ibv_devinfo -v
check "rping over IPv6" over_rdma 20000 \
	pair "rping -s -V -C 10 -S 1024 -a ::" "rping -c -V -C 10 -S 1024 -a $(address node0-ip6)"
check "32 connections at once" pair "ucmatose -c 32" "ucmatose -c 32 -s $server"
check "nothing is left" retry 30 nothing_left
