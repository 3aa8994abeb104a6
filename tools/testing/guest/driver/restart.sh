#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The driver keeps trying to restart the adapter, and puts the device back where it was.
# lab: --nodes 1 --transport {roce,ib}
# soak: --nodes 1 --kernel {6.1,latest,debug}
# boot: own
. tools/testing/lib/driver.sh

strikes() {
	lab-ctl fault list --json | jq '[.faults[].strikes] | add'
}

strikes_exceed() {
	[ "$(strikes)" -gt "$1" ]
}

# outlasts OPERATION TRIES COMMAND...: COMMAND stops the adapter, which then refuses OPERATION.
outlasts() {
	stop_subnet_manager
	dmesg -C && lab-ctl fault add node0 command --op "$1" && "${@:3}" &&
		retry 120 strikes_exceed "$2" && lab-ctl fault del --all &&
		retry 60 prints 'recovered as' dmesg && lab-link &&
		[ "$(dmesg | grep -c 'will keep trying')" = 1 ]
}

in_pod() {
	ip netns exec pod "$@"
}

only_in_pod() {
	in_pod test -e "/sys/class/infiniband/$RDMA_DEV" && fails has_device
}

stays_in_namespace() {
	stop_subnet_manager
	rdma system set netns exclusive && ip netns add pod && rdma dev set "$RDMA_DEV" netns pod &&
		only_in_pod && write 1 "$PCI/reset" && only_in_pod &&
		dmesg -C && lab-ctl fault add node0 fatal && retry 60 prints 'recovered as' dmesg &&
		only_in_pod && in_pod ibv_devinfo -d "$RDMA_DEV"
}

namespace_can_go() {
	ip netns del pod && retry 60 has_device
}

if [ "$LAB_TRANSPORT" = roce ]; then
	check "recovery outlasts a rule that refuses a command" \
		outlasts create-cq 9 lab-ctl fault add node0 fatal
fi
# On InfiniBand the first QPs are the core's, which would go on without them.
check "so does a function reset" outlasts create-qp 2 write 1 "$PCI/reset"
check "in exclusive mode the device stays in its namespace" stays_in_namespace
check "it comes out when the namespace is deleted" namespace_can_go
