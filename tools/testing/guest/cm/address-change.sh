#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# rdma_cm reports an address change when a failover gives a bond another MAC address.
# lab: --kernel lts --nodes 1 --device none
. tools/testing/lib/cm.sh

has_gid() {
	grep -qs c000:0201 /sys/class/infiniband/cm-rxe/ports/1/gids/{0,1,2,3}
}

both_listen() {
	[ "$(rdma resource show cm_id | grep -c LISTEN)" = 2 ]
}

make_bond() {
	modprobe -a dummy bonding rdma_rxe && ip -batch - <<-EOF &&
		link add cm-bond type bond mode active-backup miimon 100 fail_over_mac active
		link add cm-a master cm-bond type dummy
		link add cm-b master cm-bond type dummy
		link set cm-bond up
		address add 192.0.2.1/24 dev cm-bond
	EOF
		rdma link add cm-rxe type rxe netdev cm-bond && retry 60 has_gid &&
		modprobe verbena_cm_cases address=192.0.2.1
}

# A failover takes the GID away for a moment. Here it stays away until the listeners have met that.
failover() {
	cm_case hold && ip address del 192.0.2.1/24 dev cm-bond && retry 60 fails has_gid &&
		ip link set cm-bond type bond active_slave cm-b && cm_case moved &&
		retry 60 lacks LISTEN rdma resource show cm_id &&
		ip address add 192.0.2.1/24 dev cm-bond && retry 60 both_listen &&
		cm_case listening-again
}

remove_bond() {
	rmmod verbena_cm_cases && rdma link delete cm-rxe &&
		printf 'link delete %s\n' cm-bond cm-a cm-b | ip -batch -
}

check "Soft-RoCE on a bond" make_bond || exit
check "a failover ends connections, and the listener listens again" failover
check "the bond is removed" remove_bond
