#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# NVMe multipath over two rails, under verified fio, while each rail in turn fails and returns.
# lab: --rails 2
. tools/testing/lib/nvmeof.sh

devices=("$RDMA_DEV" "$RDMA_DEV_R1")

connect_both() {
	local name

	for name in node0 node0r1; do
		nvmeof_connect $name --reconnect-delay=1 --keep-alive-tmo=3 || return
	done
	echo round-robin >/sys/class/nvme-subsystem/nvme-subsys0/iopolicy
}

start_fio() {
	rm -f /tmp/stop
	while [ ! -e /tmp/stop ]; do
		fio_verify "$NVME_DISK" --loops=4 || exit
	done >/tmp/fio.log 2>&1 &
	fio=$!
}

stop_fio() {
	touch /tmp/stop
	wait "$fio" || ! cat /tmp/fio.log
}

has_sent() {
	[ "$(counter tx_bytes "$1")" -ge "$2" ]
}

# carries RAIL: it moves 2 MiB from now on.
carries() {
	local device=${devices[$1]}

	retry 90 has_sent "$device" $(($(counter tx_bytes "$device") + (2 << 20)))
}

is_live() {
	grep -qx live "/sys/class/nvme/nvme$1/state"
}

# fails_over RAIL LAB-CTL-ARGUMENT...
fails_over() {
	lab-ctl "${@:2}" && retry 90 fails is_live "$1" && carries $((1 - $1))
}

fails_back() {
	lab-ctl "${@:2}" && retry 90 is_live "$1" && carries "$1"
}

both_carry() {
	carries 0 && carries 1
}

check "export a disk on both rails" on 0 nvmeof_export node0 node0r1
check "connect over both" on 1 connect_both
on 1 start_fio
check "both rails carry data" on 1 both_carry
check "fail over after port down" on 1 fails_over 0 port down node1
check "fail back after port up" on 1 fails_back 0 port up node1
check "fail over after a silent drop" on 1 fails_over 1 fault add node0r1 drop --direction both
check "fail back when it ends" on 1 fails_back 1 fault del --all
check "fio saw no error" on 1 stop_fio
check "disconnect" on 1 nvmeof_disconnect
check "stop exporting" on 0 nvmeof_unexport
