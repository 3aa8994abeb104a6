#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A machine with a link is suspended to RAM and shut down, under verified traffic to another.
# suspend.sh says why it has this kernel.
# soak: none

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

start() {
	lab up --device verbena,local --qemu-arg=-no-shutdown \
		--qemu-arg=-kernel --qemu-arg="/boot/vmlinuz-$(</var/lib/lab/lts)" &&
		guest 1 leave_host_directory && serve_traffic
}

survives_suspend() {
	suspend_and_resume && guest 1 model_fails Flushed && disk_progresses && start_model
}

# As the last step of any init system, but with the service and the traffic still running.
powers_off() {
	guest 1 detach /run/poweroff.log /usr/local/libexec/lab/busybox poweroff -f -d 1 &&
		retry 30 prints '"shutdown"' lab qmp 1 query-status
}

check "traffic starts" start || exit
check "a suspend flushes a process, and storage goes on" survives_suspend
check "every block was verified" guest 1 disk_stop
# A guest that had resumed got as far as "Power down", but QEMU stayed on.
check "storage starts after a reboot" eval 'lab reboot 1 && guest 1 disk_start && disk_progresses'
check "the machine powers off" powers_off
check "the kernels logged no report" eval 'lab kill 1 && lab down'
