#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A guest is paused, loses its device and boots another kernel, all under traffic.
# soak: --kernel debug
# timeout: 900

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

start_traffic() {
	guest 1 disk_start && start_reads && guest 1 disk_progresses
}

paused() {
	lab qmp 1 stop && sleep 2 && lab qmp 1 cont && reads_progress && guest 1 disk_progresses &&
		guest 1 recovered 0
}

unplugged() {
	lab unplug 1 && guest 1 retry 60 grep -q 'exit status [1-9]$' /run/reads.log &&
		guest 1 retry 60 grep -q 'exit status' /run/disk.log
}

plugged() {
	lab plug 1 && guest 1 lab-link && rping_works
}

boot_id() {
	lab exec 1 -- cat /proc/sys/kernel/random/boot_id </dev/null
}

has_rebooted() {
	local now

	now=$(boot_id) && [ "$now" != "$1" ]
}

# Node 0 goes on reading memory that the new kernel knows nothing of, unless DMA has stopped.
kexec_under_traffic() {
	local before

	before=$(boot_id) && guest 1 reads && guest 0 reads node1 &&
		guest 1 kexec -s -l /boot/vmlinuz --initrd=/boot/initrd.img --reuse-cmdline || return
	guest 1 kexec -e
	retry 120 has_rebooted "$before" && guest 0 retry 60 grep -q 'exit status' /run/reads.log &&
		rping_works
}

check "traffic starts" eval "guest 0 disk_serve && start_traffic" || exit
check "a pause of the VM breaks nothing" paused
check "unplugging ends the traffic" unplugged
check "plugging brings the device back" plugged
check "a disk is in use again" guest 1 disk_start
check "kexec stops the device, and the next kernel starts it" kexec_under_traffic
