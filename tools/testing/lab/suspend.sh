#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A guest is suspended to RAM under verified traffic. Only lts will do: the debug kernel cannot
# suspend, and Linux 7.3 does not reconnect the lab's serial port when it resumes.
# soak: none

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

# The lab boots an ELF image, which QEMU would load again, over the kernel, when the guest wakes.
start() {
	lab up --qemu-arg=-kernel --qemu-arg="/boot/vmlinuz-$(</var/lib/lab/lts)" &&
		guest 1 leave_host_directory && serve_traffic && identity=$(guest 1 identity)
}

survives_suspend() {
	suspend_and_resume && guest 1 model_fails Flushed && disk_progresses &&
		diff <(echo "$identity") <(guest 1 identity) && start_model
}

check "traffic starts" start || exit
check "a suspend flushes a process, and storage goes on" survives_suspend
check "every block was verified" guest 1 disk_stop
check "the driver unloads" guest 1 rmmod verbena
check "the kernels logged no report" lab down
