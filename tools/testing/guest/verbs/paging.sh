#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# On-demand pages change under traffic, on both buses, and the adapter fails meanwhile.
# verbs.sh has the plain cases on the other kernels and transports.
# lab: --nodes 1 --cpus 2 --kernel debug --device {verbena,local}
# lab: --nodes 1 --cpus 2 --kernel 6.1
# soak: --nodes 1 --cpus 2 --kernel {lts,7.2,latest} --device {verbena,local} --env CHURN_ROUNDS=200
# soak: --nodes 1 --cpus 2 --kernel 6.1 --device local
# soak: --nodes 1 --cpus 2 --kernel {lts,debug} --iommu
# soak: --nodes 1 --cpus 2 --strict
# timeout: 900
# boot: own
# allow-log: ^the engine died of SIGKILL
. tools/testing/lib/local.sh

with_freezable_file() {
	mkdir /tmp/disk && ram_disk && mkfs.ext4 -q /dev/ram0 && mount /dev/ram0 /tmp/disk &&
		FREEZABLE_FILE=/tmp/disk/file "$@" && umount /tmp/disk
}

swap_on() {
	ram_disk && mkswap -q /dev/ram0 && swapon /dev/ram0
}

has_swapped() {
	awk '/^pswp/ { print; if ($2 < 32) exit 1 }' /proc/vmstat
}

is_back() {
	port_is "$RDMA_DEV" ACTIVE && verbs-test 'paging.an_explicit*'
}

has_written() {
	[ "$(counter rx_writes)" -gt "$1" ]
}

# survives COMMAND...: COMMAND ends the device under on-demand traffic, and a new one works.
survives() {
	local before traffic

	before=$(counter rx_writes) || return
	verbs-test churn_reset &
	traffic=$!
	if ! retry 120 has_written $((before + 2)) || ! "$@"; then
		kill $traffic
	fi
	wait $traffic && retry 60 is_back
}

fail_device() {
	if [ "$LAB_DEVICE" = local ]; then
		kill -KILL "$(service .engine_pid)"
	else
		lab-ctl restart
	fi
}

is_in_copy() {
	grep -qs verbena_await_section /proc/"$(pidof verbs-test)"/task/*/stack
}

# Stops the service in the middle of a copy, which may take several tries. Nothing replaces the
# engine, so the invalidation that waits for it must have it fenced.
freeze_in_copy() {
	local engine keeper

	engine=$(service .engine_pid) && keeper=$(service .keeper_pid) || return
	for _ in {1..200}; do
		kill -STOP "$keeper" "$engine" && sleep 0.1
		! is_in_copy || break
		kill -CONT "$engine" "$keeper" && sleep 0.05
	done
	retry 60 prints 'stalled while it used on-demand pages' dmesg
	set -- $?
	kill -CONT "$engine" "$keeper" && return "$1"
}

echo 1 >/proc/sys/vm/nr_hugepages
check "a slow page holds up only its own QP" with_freezable_file verbs-test paging_slowly
check "swap" swap_on || exit
check "the plain cases" verbs-test paging
# Linux 6.1 refuses an attribute that this release of `rdma` sends, whatever the driver.
[[ $(uname -r) = 6.1.* ]] || check "their statistics" verbs-test paging_statistics
check "pages change under traffic" verbs-test churn
check "some went to swap and came back" has_swapped
check "the engine is replaced under traffic" survives fail_device
[ "$LAB_DEVICE" != local ] || check "the service freezes in a copy" survives freeze_in_copy
