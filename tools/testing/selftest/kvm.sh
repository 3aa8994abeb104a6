#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The lab under KVM, on a machine that need not have it: QEMU emulates AMD's SVM, so a guest can be
# a KVM host, and runs a lab of its own. That is slow, but takes KVM's real paths for doorbells
# (MMIO exits) and interrupts (irqfd). With Linux 7.3 outside, QEMU's SVM fails, so it is lts.
# soak: --nodes 1 --device none --memory 4G --qemu-arg=-cpu --qemu-arg=max,la57=off
# timeout: 3600
# shellcheck disable=SC2016
. tools/testing/lib/tap.sh

outer() {
	lab exec 0 -- "$@" </dev/null
}

# Without lab-daemon, the outer lab would kill the inner one as soon as `up` returns.
inner() {
	outer lab-daemon build/verbena-lab/usr/bin/verbena-lab "$@"
}

# on_both SCRIPT: with the functions of the guests' tests.
on_both() {
	inner exec all -- bash -ec ". tools/testing/lib/nvmeof.sh; $1"
}

# With -e, each completion is an interrupt.
interrupts_arrive() {
	on_both 'count() { awk "/verbena/ { sum += \$2 } END { print sum + 0 }" /proc/interrupts; }
		before=$(count)
		pair "ibv_rc_pingpong -c -e -n 50 -g $RDMA_GID_INDEX" \
			"ibv_rc_pingpong -c -e -n 50 -g $RDMA_GID_INDEX node0"
		[ "$(count)" -gt "$before" ]'
}

main_job() {
	local output status=0

	output=$(inner exec all -- tools/testing/guest/main/nvmeof.sh) || status=$?
	echo "$output"
	[ $status = 0 ] && grep -q '] ok - fio writes and verifies' <<<"$output" &&
		fails grep 'not ok' <<<"$output"
}

resets() {
	inner exec 1 -- sh -ec 'echo 1 >/sys/class/infiniband/$RDMA_DEV/device/reset; lab-link' &&
		interrupts_arrive
}

replugs() {
	inner unplug 1 && lacks . inner exec 1 -- ls /sys/class/infiniband &&
		inner plug 1 && inner exec 1 -- lab-link && interrupts_arrive
}

check "a lab that needs no building" env PYTHONPATH=scripts python3 -m labkit.bundle directory || exit
check "the outer guest has KVM" outer sh -c 'modprobe kvm_amd || modprobe kvm_intel' || exit
check "the inner lab uses it" exits 0 'using KVM' inner up || exit
check "so its guests say" on_both 'dmesg | grep "Hypervisor detected: KVM"'
check "interrupts arrive" interrupts_arrive
check "NVMe-oF passes" main_job
check "the device works after a reset" resets
check "and after it is unplugged and plugged" replugs
check "no kernel logged a report" inner down
