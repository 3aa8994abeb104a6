#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A QEMU that is stopped for longer than its default timeout keeps its device.
# lab: --nodes 1

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

# trace EVENT true|false
trace() {
	lab qmp 0 trace-event-set-state "{\"name\": \"$1\", \"enable\": $2}"
}

traced() {
	awk -v event="$1" 'index($0, event) { count++ } END { print count + 0 }' \
		"$VERBENA_LAB"/node0.*log
}

# Over three health checks. An echo that is late does lead to a read, so the caller retries.
checks_without_reading() {
	local reads writes

	reads=$(traced vfio_region_read) writes=$(traced region0+0x24)
	sleep 2
	[ "$(traced vfio_region_read)" = "$reads" ] &&
		[ "$(traced region0+0x24)" -ge $((writes + 3)) ]
}

healthy_guest_reads_nothing() {
	trace vfio_region_read true && trace vfio_region_write true && retry 30 checks_without_reading
}

# With the adapter stopped no echo comes, so the driver's next check leaves a read under way.
stopped_during_a_read() {
	local qemu adapter reads

	qemu=$(<"$VERBENA_LAB/node0.pid") && reads=$(traced vfio_region_read) &&
		mapfile -t adapter < <(status '.keeper_pid, .engine_pid') || return
	kill -STOP "${adapter[@]}" && sleep 1 && kill -STOP "$qemu" && sleep 5
	kill -CONT "$qemu" && sleep 0.2
	kill -CONT "${adapter[@]}" && retry 30 has_read_since "$reads"
}

has_read_since() {
	[ "$(traced vfio_region_read)" -gt "$1" ]
}

check "a healthy guest reads no register" healthy_guest_reads_nothing
check "QEMU is stopped for 5 s with a read under way" stopped_during_a_read
check "RDMA still works" eval 'guest 0 rping_serve && guest 0 rping_client'
check "and the device never failed" guest 0 never_failed
