#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# 1,000 connections that race with cancel, disconnect, listener removal and device removal.
# Left out for races in the kernel's own code, which KASAN reports: siw (in siw_accept) and
# InfiniBand (ib_sa_cancel_query, when a path query completes just as it is cancelled).
# lab: --kernel debug --nodes 1 --cpus 2
# soak: --kernel debug --nodes 1 --cpus 2 --device rxe
# soak: --kernel debug --nodes 1 --cpus 2 --transport iwarp
# timeout: 900
. tools/testing/lib/cm.sh

count() {
	cat "/sys/module/verbena_cm_race/parameters/$1"
}

has_run() {
	[ "$(count rounds)" -ge "$1" ]
}

race() {
	local goal

	modprobe verbena_cm_race address="$(address "node$NODE")" || return
	for goal in $(seq 100 100 1000); do
		retry 300 has_run "$goal" && remove_device && restore_device || return
	done
	echo "$(count rounds) rounds, $(count established) established, $(count removed) removed" |
		tee /tmp/race
	# Otherwise the moments did not fall on both sides of connecting.
	[ "$(count established)" -gt 0 ] && [ "$(count established)" -lt "$(count rounds)" ]
}

before=$(resources)
check "1,000 rounds have one final callback each" race
sed 's/^/# /' /tmp/race
# An endpoint that leaked would be reported when its slab cache goes.
check "the modules unload" rmmod verbena_cm_race verbena_cm
check "nothing is left on the device" retry 60 resources_are "$before"
