#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The adapter's processes and QEMU die or stop under verified NVMe-oF and user-space traffic.
# lab: --kernel debug
# soak: --kernel {lts,latest}
# soak: --kernel debug --iommu
# timeout: 900
# allow-log: ^the engine (died of SIGKILL|stalled)

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

resets=0

start() {
	serve_traffic && identity=$(guest all identity | sort)
}

# The keeper measures a stall in its own ticks, so a busy host cannot make this a stall.
short_stall() {
	signal_engine STOP && sleep 1 && signal_engine CONT && traffic_progresses &&
		status '.restarts == 0' && guest all never_failed
}

signal_engine() {
	[ "$1" = CONT ] || engine=$(status .engine_pid)
	kill "-$1" "$engine"
}

fail_devices() {
	verbena fault add node1 fatal && verbena fault add node0 fatal
}

# recovers COMMAND...: after COMMAND both guests reset their devices. Storage goes on, and a
# process is flushed and can start again.
recovers() {
	"$@" && noted '.* ms' guest all recovered $((++resets)) && model_is_flushed &&
		diff <(echo "$identity") <(guest all identity | sort) && start_model && disk_progresses
}

stopped_guest() {
	local qemu progress=0

	start_model && qemu=$(<"$VERBENA_LAB/node0.pid") && kill -STOP "$qemu" || return
	model_progresses || progress=$?
	kill -CONT "$qemu" && return $progress
}

killed_guest() {
	lab kill 0 && guest 1 model_fails 'transport retry counter exceeded' &&
		status '.ports[0].attached | not'
}

guest_returns() {
	lab start 0 && serve_traffic
}

lost_adapter() {
	lab kill adapter0 && model_is_flushed && guest 1 nvmeof_disconnect &&
		guest all timeout 60 rmmod verbena
}

new_adapter() {
	lab start adapter0 && replug && rping_works
}

check "traffic starts" start || exit
check "an engine stopped for a second breaks nothing" short_stall
check "guests recover from a killed engine" recovers signal_engine KILL
check "guests recover from a stalled engine" recovers signal_engine STOP
check "that engine is gone, and cannot wake up later" test ! -e "/proc/$engine"
check "guests recover from a fatal error" recovers fail_devices
check "guests recover from a restart" recovers verbena restart
check "every block was verified" guest 1 disk_stop
check "a guest can still reboot" lab reboot 1
check "a stopped guest's memory is still served" stopped_guest
check "the peer of a killed guest runs out of retries" killed_guest
check "its port can be used again" guest_returns
check "without keeper and engine, QPs flush and the driver unloads" lost_adapter
check "unplugging and plugging brings the device back" new_adapter
