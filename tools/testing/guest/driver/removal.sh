#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The device goes away and comes back, under kernel and user traffic.
# lab: --kernel debug
# soak: --kernel debug --transport {roce,iwarp,ib} --cpus 2 --env ROUNDS=50
# boot: own
# timeout: 1200
. tools/testing/lib/driver.sh

before=$(identity)

has_moved() {
	[ "$(rdma_bytes)" -gt $(($1 + (1 << 20))) ]
}

# Node 1 writes to node 0 until something stops it. Sets $writer on both.
start_writer() {
	local command=(ib_write_bw -R -F -d "$RDMA_DEV" -s 4096 -t 4 -D 600) listeners bytes

	listeners=$(count_listeners) || true
	bytes=$(rdma_bytes)
	if [ "$NODE" = 0 ]; then
		"${command[@]}" &
		writer=$!
		retry 60 listening_or_gone "$listeners" $writer
	fi
	lab-sync
	if [ "$NODE" = 1 ]; then
		"${command[@]}" node0 &
		writer=$!
	fi
	on 1 retry 60 has_moved "$bytes"
}

# Node 1's writer must fail by itself, and not by a signal.
finish_writer() {
	local status=0

	[ "$NODE" = 1 ] || kill "$writer"
	wait "$writer" || status=$?
	echo "ib_write_bw ended with $status"
	agree $((NODE == 1 && (status == 0 || status > 128)))
}

# Passes the disk's data through once, and then again and again in the background.
start_fio() {
	local bytes

	fio_verify "$NVME_DISK" --size=1M || return
	bytes=$(rdma_bytes)
	fio_verify "$NVME_DISK" --size=2M --loops="$1" &
	fio=$!
	retry 60 has_moved "$bytes"
}

# The process is stopped, so removal cannot be waiting for it.
remove_under_stopped_process() {
	local log=/tmp/async-events watcher

	stdbuf -oL ibv_asyncwatch -d "$RDMA_DEV" >$log &
	watcher=$!
	retry 30 grep -q 'async event FD' $log && kill -STOP "$writer" || return
	time "$@" || return
	kill -CONT "$writer"
	retry 30 grep DEVICE_FATAL $log && kill $watcher && ! has_device
}

# removed_by COMMAND...
removed_by() {
	local status=0

	on 1 nvmeof_connect && start_writer && on 1 kill -STOP "$writer" && on 1 start_fio 1000 &&
		on 1 remove_under_stopped_process "$@" || status=$?
	[ $status = 0 ] || kill -KILL "$writer"
	finish_writer || status=$?
	# The disk went with the device.
	on 1 fails wait "${fio-}" && return $status
}

same_again() {
	[ "$(identity)" = "$before" ]
	agree $? && rping_pair
}

reload() {
	on 1 lab-link && same_again
}

nvme_reconnects() {
	grep -c 'Successfully reconnected' <(dmesg)
}

reset_under_fio() {
	local count

	count=$(nvme_reconnects)
	start_fio 6 && "$@" && wait "$fio" && [ "$(nvme_reconnects)" -gt "$count" ]
}

# survives COMMAND...: the addresses stay, and the disk is back with nobody's help.
survives() {
	local status=0

	on 1 nvmeof_connect node0 --reconnect-delay 1 && start_writer &&
		on 1 kill -STOP "$writer" && on 1 reset_under_fio "$@" || status=$?
	kill -CONT "$writer"
	finish_writer && on 1 nvmeof_disconnect && [ $status = 0 ] && same_again
}

remove_and_rescan() {
	write 1 "$PCI/remove" && write 1 /sys/bus/pci/rescan && lab-link
}

returns() {
	local round

	for ((round = 0; round < ${ROUNDS:-2}; round++)); do
		on 1 remove_and_rescan && same_again || return
	done
}

check "export a disk" on 0 nvmeof_export
check "unbinding takes the device from a stopped process and a disk" removed_by unbind
check "it binds again" on 1 rebind
check "so does rmmod" removed_by rmmod verbena
check "it loads again as the same device" reload
# The link of an InfiniBand port is IPoIB's, which goes with the ib_device.
[ "$LAB_TRANSPORT" = ib ] ||
	check "a disk survives a function reset" survives write 1 "$PCI/reset"
check "it returns from each remove and rescan" returns
check "stop exporting" on 0 nvmeof_unexport
check "the driver unloads" rmmod verbena
