#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The adapter is stopped for a minute under verified traffic, with and without a keeper to help.
# QEMU has its default timeout here, so that it gives up on the adapter.
# soak: --kernel debug --qemu-arg=-global --qemu-arg=vfio-user-pci.x-msg-timeout=5000
# timeout: 900
# allow-log: ^the engine stalled

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

stopped_engine() {
	local engine

	engine=$(status .engine_pid) && kill -STOP "$engine" && sleep 60 &&
		[ ! -e "/proc/$engine" ] && guest all recovered 1 && guest 1 model_fails Flushed &&
		start_model && disk_progresses
}

# This engine does wake up, long after QEMU and the drivers have given up on it.
stopped_adapter() {
	local keeper engine

	keeper=$(status .keeper_pid) && engine=$(status .engine_pid) &&
		kill -STOP "$keeper" "$engine" && sleep 60 && kill -CONT "$engine" "$keeper" &&
		guest 1 model_fails Flushed
}

# While the adapter could still wake up, the driver must not have flushed or freed anything.
waited_for_fence() {
	guest all eval 'dmesg | grep "its memory stays reserved"'
}

new_devices() {
	guest 1 nvmeof_disconnect && guest 1 disk_fails && replug && start_traffic && guest 1 disk_stop
}

check "traffic starts" serve_traffic || exit
check "a stopped engine is replaced, and is not there to be continued" stopped_engine
check "if the keeper is stopped too, a process is flushed in the end" stopped_adapter
check "the drivers kept their memory until then" waited_for_fence
check "unplugging and plugging brings the devices back" new_devices
