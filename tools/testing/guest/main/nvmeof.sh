#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel's own NVMe-oF target and host.
# quick: --transport {roce,iwarp,ib}
# lab: --kernel {6.1,7.2,latest,debug}
# lab: --strict
. tools/testing/lib/nvmeof.sh

verify() {
	fio_verify "$NVME_DISK"
}

refused() {
	local reason='status 8 (invalid service ID)'

	[ "$LAB_TRANSPORT" != iwarp ] || reason='status -111 (refused by remote application)'
	dmesg -C
	fails nvme connect -t rdma -a "$(address node0)" -s 4421 -n $NVME_NQN &&
		dmesg | grep -F "Connect rejected: $reason"
}

no_connections() {
	lacks . rdma resource show cm_id
}

check "export a disk" on 0 nvmeof_export
check "connect" on 1 nvmeof_connect
check "fio writes and verifies" over_rdma $((12 << 20)) on 1 verify
check "a closed port is refused with its reason" on 1 refused
check "disconnect" on 1 nvmeof_disconnect
check "stop exporting" on 0 nvmeof_unexport
check "no connection is left" retry 30 no_connections
check "the consumers unload" modprobe -r nvme-rdma nvmet-rdma
if [ "$LAB_DEVICE/$LAB_KERNEL" = verbena/debug ]; then
	check "the driver unloads" rmmod verbena
	check "the driver loads again" lab-link
fi
