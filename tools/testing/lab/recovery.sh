#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The adapter's processes and QEMU die or stop under verified NVMe-oF and user-space traffic.
# lab: --kernel debug
# soak: --kernel {lts,latest}
# soak: --iommu
# timeout: 600

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

FLUSHED=5
RETRY_EXCEEDED=12
resets=0

start_traffic() {
	guest 0 disk_serve && guest 1 disk_start && start_reads && guest 1 disk_progresses &&
		identity=$(guest all identity | sort)
}

# The keeper's patience is counted in its own ticks, so a busy host cannot make this a stall.
short_stall() {
	local engine

	engine=$(status .engine_pid) && kill -STOP "$engine" && sleep 1 && kill -CONT "$engine" &&
		reads_progress && guest 1 disk_progresses && status '.restarts == 0' &&
		guest all recovered 0
}

signal_engine() {
	kill "-$1" "$(status .engine_pid)"
}

# recovers COMMAND...: after COMMAND both guests reset their devices, and storage goes on.
recovers() {
	"$@" && resets=$((resets + 1)) && guest all retry 120 recovered $resets &&
		guest all recovery_time >>"$VERBENA_LAB/times" && guest 1 disk_progresses &&
		diff <(echo "$identity") <(guest all identity | sort)
}

stopped_guest() {
	local qemu progress=0

	start_reads && qemu=$(<"$VERBENA_LAB/node0.pid") && kill -STOP "$qemu" || return
	reads_progress || progress=$?
	kill -CONT "$qemu" && return $progress
}

killed_guest() {
	lab kill 0 && guest 1 reads_fail $RETRY_EXCEEDED && status '.ports[0].attached | not'
}

guest_returns() {
	lab start 0 && rping_works
}

lost_adapter() {
	local TIMEFORMAT='a process saw the adapter die within %1R s'

	start_reads && guest 0 disk_serve && guest 1 disk_start && lab kill adapter0 &&
		{ time guest 1 reads_fail $FLUSHED; } 2>>"$VERBENA_LAB/times" &&
		guest 1 nvmeof_disconnect && guest all timeout 60 rmmod verbena
}

replug() {
	lab start adapter0 && lab unplug 0 && lab unplug 1 && lab plug 0 && lab plug 1 &&
		guest all lab-link && rping_works
}

check "traffic starts" start_traffic || exit
check "an engine stopped for a second breaks nothing" short_stall
check "guests recover from a killed engine" recovers signal_engine KILL
check "a process's work is flushed by that" guest 1 reads_fail $FLUSHED
check "guests recover from a stalled engine" recovers signal_engine STOP
check "guests recover from a restart" recovers verbena restart
check "every block was verified" guest 1 disk_stop
check "a guest can still reboot" lab reboot 1
check "user space works after all that" rping_works
check "a stopped guest's memory is still served" stopped_guest
check "the peer of a killed guest runs out of retries" killed_guest
check "its port can be used again" guest_returns
check "without keeper and engine, QPs flush and the driver unloads" lost_adapter
check "unplugging and plugging brings the device back" replug
sed 's/^/# /' "$VERBENA_LAB/times"
