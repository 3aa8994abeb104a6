#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Completion vectors on several CPUs, from one MSI interrupt or from MSI-X.
# lab: --cpus 2 --port-option irq={msi,msix}
. tools/testing/lib/driver.sh

interrupts() {
	local kind

	kind=$(lab-ctl status --json | jq -r '.ports[0].irq')
	prints "^$kind\$" sort -u "$PCI"/msi_irqs/* && [ "$(grep -c verbena- /proc/interrupts)" -ge 1 ] &&
		prints 'num_comp_vectors:\s+2$' ibv_devinfo -v
}

on_vector() {
	local command="ib_send_lat -F -d $RDMA_DEV -x $RDMA_GID_INDEX -n 200 --events --vector $1"

	pair "$command" "$command node0"
}

# The queue that was the CPU's must still be served.
without_cpu() {
	write 0 /sys/devices/system/cpu/cpu1/online && on_vector 1 &&
		write 1 /sys/devices/system/cpu/cpu1/online
}

verify() {
	nvmeof_connect && fio_verify "$NVME_DISK" --numjobs=2 --offset_increment=8M && nvmeof_disconnect
}

check "the port's kind of interrupt is used, with a vector for each CPU" interrupts
check "events arrive on vector 0" on_vector 0
check "events arrive on vector 1" on_vector 1
check "events arrive when the vector's CPU is offline" without_cpu
check "export a disk" on 0 nvmeof_export
check "two queues verify" on 1 verify
check "stop exporting" on 0 nvmeof_unexport
check "the driver unloads and loads" eval "rmmod verbena && lab-link"
