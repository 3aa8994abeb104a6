#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# SRP between LIO and ib_srp: found by srp_daemon on InfiniBand, and by address on RoCE.
# lab:
# lab: --transport ib
# soak: --kernel debug
. tools/testing/lib/scsi.sh

device=/sys/class/infiniband/$RDMA_DEV
mapfile -t guids < <(lab-sync "$(tr -d : <"$device/node_guid")")
mapfile -t gids < <(lab-sync "$(tr -d : <"$device/ports/1/gids/0")")
# An initiator's port ID is its extension, here 0, and the second half of its GID.
initiator=0000000000000000${gids[1]:16}

discover() {
	target=$(srp_daemon -o -c -i "$RDMA_DEV" -p 1) && [ -n "$target" ]
}

log_in() {
	target="id_ext=${guids[0]},ioc_guid=${guids[0]},dest=$(address node0):5555"
	modprobe -a ib_srp sd_mod || return
	[ "$LAB_TRANSPORT" != ib ] || retry 30 discover || return
	echo "$target" >"/sys/class/infiniband_srp/srp-$RDMA_DEV-1/add_target"
}

check "export a disk" on 0 srp_export "$initiator"
check "log in" on 1 log_in
check "fio writes and verifies" over_rdma $((12 << 20)) on 1 scsi_verify
check "log out" on 1 rmmod ib_srp
check "stop exporting" on 0 eval 'lio_remove srpt && rmmod ib_srpt'
