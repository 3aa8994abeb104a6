# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For the tests of verbena_cm.

# shellcheck source=tools/testing/lib/guest.sh
. "${BASH_SOURCE[0]%/*}/guest.sh"

is_iwarp() {
	grep -q RNIC "/sys/class/infiniband/$RDMA_DEV/node_type"
}

# with_log COMMAND...: run COMMAND, then print what the kernel logged meanwhile.
with_log() {
	local before log_status=0

	before=$(dmesg | wc -l)
	"$@" || log_status=$?
	dmesg | tail -n +$((before + 1))
	return $log_status
}

# cm_case NAME: run one case of verbena_cm_cases.
cm_case() {
	echo "$1" >/sys/module/verbena_cm_cases/parameters/run && return
	dmesg | tail
	return 1
}

remove_device() {
	local function

	if [ "$LAB_DEVICE" = verbena ]; then
		function=$(readlink -f "/sys/class/infiniband/$RDMA_DEV/device")
		removed_function=${function##*/}
		echo "$removed_function" >/sys/bus/pci/drivers/verbena/unbind
	else
		rdma link delete "$RDMA_DEV"
	fi
}

restore_device() {
	stop_subnet_manager
	if [ "$LAB_DEVICE" = verbena ]; then
		echo "$removed_function" >/sys/bus/pci/drivers/verbena/bind
	fi
	lab-link
}

# The device's objects, to compare before and after.
resources() {
	rdma resource show "$RDMA_DEV" | cut -d: -f3-
}

resources_are() {
	resources
	[ "$(resources)" = "$1" ]
}
