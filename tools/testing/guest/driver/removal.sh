#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The device goes away and comes back, under verified kernel and user traffic.
# lab: --kernel debug
# soak: --kernel debug --transport {roce,iwarp,ib} --cpus 2 --env ROUNDS=50
# soak: --kernel debug --append kmemleak=on
# boot: own
# timeout: 1200
. tools/testing/lib/driver.sh

STOPPED=7471
RUNNING=7472
models=()
before=$(identity)

has_moved() {
	[ "$(rdma_bytes)" -gt $(($1 + (1 << 20))) ]
}

# start_model PORT: node 1 moves verified data until something stops it. Sets models[PORT] on both.
start_model() {
	local bytes

	bytes=$(rdma_bytes)
	if [ "$NODE" = 0 ]; then
		verbs-model -p "$1" &
	else
		"${ENDLESS_MODEL[@]}" -p "$1" node0 2>"/tmp/model.$1" &
	fi
	models[$1]=$!
	on 1 retry 60 has_moved "$bytes"
}

# One process is stopped, so nothing can be waiting for it, and another runs.
start_models() {
	start_model $STOPPED && on 1 kill -STOP "${models[STOPPED]}" && start_model $RUNNING
}

# finish_models STATUS: unless that tells of a failure, node 1's must end by being flushed.
finish_models() {
	local port status=$1

	for port in "${!models[@]}"; do
		[ "$NODE$status" = 10 ] || kill "${models[port]}"
		kill -CONT "${models[port]}"
		wait "${models[port]}"
		[ "$NODE" = 0 ] || prints Flushed cat "/tmp/model.$port" || status=1
	done
	models=()
	agree "$status"
}

# Passes the disk's data through once, and then again and again in the background.
start_fio() {
	local writes

	fio_verify "$NVME_DISK" --size=1M || return
	writes=$(nvmeof_writes)
	fio_verify "$NVME_DISK" --size=2M --loops="$1" &
	fio=$!
	retry 60 nvmeof_writes_exceed "$writes"
}

remove_watched() {
	local log=/tmp/async-events watcher

	stdbuf -oL ibv_asyncwatch -d "$RDMA_DEV" >$log &
	watcher=$!
	retry 30 grep -q 'async event FD' $log && start_fio 1000 && timed "$1" "$@" &&
		retry 30 grep DEVICE_FATAL $log && kill $watcher && ! has_device
}

# removed_by COMMAND...: the disk goes with the device.
removed_by() {
	on 1 nvmeof_connect && start_models && on 1 remove_watched "$@"
	finish_models $? && on 1 fails wait "${fio-}"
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
	start_fio 6 && timed "the reset" "$@" && wait "$fio" && [ "$(nvme_reconnects)" -gt "$count" ]
}

# survives COMMAND...: the addresses stay, and the disk is back with nobody's help.
survives() {
	on 1 nvmeof_connect node0 --reconnect-delay 1 && start_model $RUNNING &&
		on 1 reset_under_fio "$@"
	finish_models $? && on 1 nvmeof_disconnect && same_again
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

waits_for_late_pd() {
	modprobe verbena_late_pd && unbind && prints 'late_pd: freed its PD' dmesg &&
		rmmod verbena_late_pd && rebind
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
check "the device outlives a consumer that frees its PD late" on 1 waits_for_late_pd
# The disk stays exported. After this many connections, disabling the port would most likely
# complete nvmet-rdma's own lock cycle, and so switch lockdep off.
check "the driver unloads cleanly" unloads_cleanly
