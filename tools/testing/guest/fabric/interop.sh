#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# RoCEv2 on a wire: to Soft-RoCE with either as the server, to a second adapter, and from a link.
# lab: --kernel latest --device verbena,rxe
# lab: --device rxe,verbena
# lab: --adapters 2
# lab: --device local
# lab: --device rxe,local
# soak: --device local,rxe --kernel latest
# soak: --device local,verbena
. tools/testing/lib/nvmeof.sh

# pingpong PROGRAM SIZE
pingpong() {
	local command="$1 -c -d $RDMA_DEV -g $RDMA_GID_INDEX -s $2 -n 20" status=0

	over_rdma $(($2 * 40)) pair "$command" "$command node0" >/tmp/pingpong 2>&1 || status=$?
	cat /tmp/pingpong
	[ $status = 0 ] && fails grep -q 'invalid data' /tmp/pingpong
}

rping_to() {
	over_rdma 100000 pair "rping -s -V -C 5 -S 20001 -a $1" "rping -c -V -C 5 -S 20001 -a $1"
}

add_vlan() {
	ip link add link "$RDMA_NETDEV" name vlan5 type vlan id 5 &&
		ip address add "192.168.5.$((NODE + 1))/24" dev vlan5 && ip link set vlan5 up &&
		retry 30 grep -qs vlan5 "/sys/class/infiniband/$RDMA_DEV"/ports/1/gid_attrs/ndevs/*
}

verify() {
	fio_verify "$NVME_DISK" --size=4M
}

nothing_was_bad() {
	[ "$LAB_DEVICE" = rxe ] || [ "$(counter drop_malformed)$(counter drop_bad_icrc)" = 00 ]
}

check "jumbo frames pass" ping -c 1 -M 'do' -s 8972 "node$((1 - NODE))"
check "RC" pingpong ibv_rc_pingpong 10001
check "UC" pingpong ibv_uc_pingpong 10001
check "UD" pingpong ibv_ud_pingpong 1001
check "SEND, WRITE, READ and atomics against a model" over_rdma $((4 << 20)) \
	pair verbs-model "verbs-model -m 4 node0"
check "ATOMIC WRITE" pair write-and-flush "write-and-flush node0"
# Soft-RoCE's ICRC of a FLUSH covers the headers twice, and so is not the standard's.
if [[ $(lab-sync "$LAB_DEVICE") != *rxe* ]]; then
	check "FLUSH" pair write-and-flush "write-and-flush node0 flush"
fi
check "rping over IPv4" rping_to "$(address node0)"
check "rping over IPv6" rping_to "$(address node0-ip6)"
check "add a VLAN" add_vlan
check "rping over the VLAN" rping_to 192.168.5.1
ip link del vlan5
check "export a disk" on 0 nvmeof_export
check "connect to it" on 1 nvmeof_connect
check "fio writes and verifies" over_rdma $((6 << 20)) on 1 verify
check "disconnect" on 1 nvmeof_disconnect
check "stop exporting" on 0 nvmeof_unexport
check "no packet was malformed or had a wrong ICRC" nothing_was_bad
