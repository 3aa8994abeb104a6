#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A guest is paused, loses its device, reboots and boots another kernel, all under verified traffic.
# lab:
# soak: --kernel debug
# timeout: 900

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

paused() {
	lab qmp 1 stop && sleep 2 && lab qmp 1 cont && traffic_progresses && guest 1 never_failed
}

unplugged() {
	timed device_del lab unplug 1 && guest 1 model_fails Flushed && guest 1 disk_fails
}

plugged() {
	lab plug 1 && guest 1 lab-link && start_traffic
}

rebooted() {
	lab reboot 1 && start_traffic
}

boot_id() {
	lab exec 1 -- cat /proc/sys/kernel/random/boot_id </dev/null
}

has_rebooted() {
	local now

	now=$(boot_id) && [ "$now" != "$1" ]
}

# Node 0 goes on writing to memory that the new kernel knows nothing of, unless DMA has stopped.
kexec_under_traffic() {
	local before

	before=$(boot_id) && guest 1 finish /run/model.log && guest 1 model_serve &&
		guest 0 model_start node1 && model_progresses &&
		guest 1 kexec -s -l /boot/vmlinuz --initrd=/boot/initrd.img --reuse-cmdline || return
	guest 1 kexec -e
	retry 120 has_rebooted "$before" && guest 0 model_fails 'transport retry counter exceeded' &&
		start_traffic
}

check "traffic starts" serve_traffic || exit
check "a pause of the VM breaks nothing" paused
check "unplugging ends the traffic" unplugged
check "plugging brings the device back" plugged
check "so does a reboot" rebooted
check "kexec stops the device, and the next kernel starts it" kexec_under_traffic
