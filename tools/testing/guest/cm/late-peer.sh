#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An endpoint connects although the core's first query for the peer's address gets no answer.
# lab:
. tools/testing/lib/cm.sh

# The kernel gives up on ARP after 3 s.
ignore_arp_for_a_while() {
	local setting=/proc/sys/net/ipv4/conf/$RDMA_NETDEV/arp_ignore

	echo 8 >"$setting" || return
	{ sleep 5; echo 0 >"$setting"; } &
}

connects() {
	local status=0

	ip -4 neighbour flush all && on 0 ignore_arp_for_a_while || return
	pair "modprobe verbena_pingpong listen=0.0.0.0 rounds=1" \
		"modprobe verbena_pingpong connect=$(address node0) rounds=1" || status=$?
	wait
	rmmod verbena_pingpong verbena_cm && return $status
}

check "a peer that answers ARP late is reached" connects
