#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The service dies, stops and is upgraded under verified NVMe-oF and user-space traffic.
# lab: --nodes 1 --cpus 2 --device local
# soak: --nodes 1 --cpus 2 --device local --kernel {6.1,latest,debug}
# timeout: 900
# boot: own
# allow-log: ^the engine (died of SIGKILL|stalled)
. tools/testing/lib/local.sh
. tools/testing/lib/load.sh

resets=0

start_processes() {
	local before

	before=$(listeners_in '')
	model_serve && retry 60 has_new_listener '' "$before" $$ && model_start
}

disk_progresses() {
	retry 120 nvmeof_writes_exceed $(($(nvmeof_writes) + 20)) && fails has_ended /run/disk.log
}

# recovers COMMAND...: after COMMAND the driver resets the device. The processes' requests are
# flushed, and storage goes on.
recovers() {
	start_processes && retry 60 user_traffic_flows "$(atomics)" && "$@" &&
		recovered $((++resets)) >>/tmp/times && model_fails Flushed && disk_progresses
}

# Only the processes use atomics, and only once all their connections are made.
atomics() {
	service '.ports[0].counters.rx_atomics'
}

user_traffic_flows() {
	[ "$(atomics)" -gt "$1" ]
}

signal_engine() {
	kill "-$1" "$(service .engine_pid)"
}

stop_and_start() {
	lab-service stop && retry 60 has_no_link "$RDMA_DEV" && lab-service start
}

# Nothing replaces the engine, so the driver's own timeout must fence it. The engine then wakes
# in the middle of its work, with memory that has been freed.
freeze_service() {
	local engine keeper

	engine=$(service .engine_pid) && keeper=$(service .keeper_pid) &&
		kill -STOP "$keeper" "$engine" || return
	# A new address takes a command.
	ip address add 10.16.0.1/32 dev "$RDMA_NETDEV" && retry 60 has_no_link "$RDMA_DEV"
	set -- $?
	kill -CONT "$engine" "$keeper" && return "$1"
}

# This goes as far as freezing every process, the adapter included, and then back.
suspends() {
	echo 0 >/sys/module/suspend/parameters/pm_test_delay && echo freezer >/sys/power/pm_test &&
		echo freeze >/sys/power/state && retry 60 is_reachable && rping_to "$(address node0)"
}

check "storage starts" eval 'disk_serve && disk_start' || exit
check "the engine is killed" recovers signal_engine KILL
check "the service is upgraded" recovers verbena restart
check "the service is stopped and started" recovers stop_and_start
check "the whole service is frozen, and wakes late" recovers freeze_service
check "the device fails" recovers verbena fault add "$RDMA_DEV" fatal
sed 's/^/# /' /tmp/times
check "a reset while storage is reconnecting" eval 'resets_during_reconnect && disk_progresses'
check "every block was verified" disk_stop
[ ! -e /sys/power/pm_test ] || check "the link comes back from a suspend" suspends
