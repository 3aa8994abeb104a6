#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Connections that race with cancel, disconnect, listener removal and device removal.
# The device is removed after every 100 of the ROUNDS.
# siw is not run: it has faults of its own that no consumer can avoid, which cm.rst describes.
# lab: --kernel debug --nodes 1 --cpus 2
# lab: --kernel debug --nodes 1 --cpus 2 --transport ib --env ROUNDS=300
# soak: --kernel debug --nodes 1 --cpus 2 --device rxe
# soak: --kernel debug --nodes 1 --cpus 2 --transport {iwarp,ib}
# timeout: 900
. tools/testing/lib/cm.sh

rounds=${ROUNDS:-1000}

count() {
	cat "/sys/module/verbena_cm_race/parameters/$1"
}

has_run() {
	[ "$(count rounds)" -ge "$1" ]
}

race() {
	local goal

	modprobe verbena_cm_race address="$(address "node$NODE")" || return
	for goal in $(seq 100 100 "$rounds"); do
		retry 300 has_run "$goal" && remove_device && restore_device || return
	done
	echo "$(count rounds) rounds, $(count established) established, $(count removed) removed" |
		tee /tmp/race
	# Some rounds must have been disturbed before they connected, and some after.
	[ "$(count established)" -gt $((rounds / 20)) ] &&
		[ "$(count established)" -lt "$(count rounds)" ]
}

with_subnet_manager_stopped() {
	local manager status=0

	manager=$(cat /run/opensm0.pid) && kill -STOP "$manager" || return
	"$@" || status=$?
	kill -CONT "$manager" && return $status
}

before=$(resources)
if [ "$LAB_TRANSPORT" = ib ]; then
	modprobe verbena_cm_cases address="$(address "node$NODE")"
	check "a path query times out" with_subnet_manager_stopped cm_case no-path
	check "a path query is cancelled" with_subnet_manager_stopped cm_case no-path-cancel
	rmmod verbena_cm_cases
fi
check "$rounds rounds have one final callback each" race
sed 's/^/# /' /tmp/race
# An endpoint that leaked would be reported when its slab cache goes.
check "the modules unload" rmmod verbena_cm_race verbena_cm
check "nothing is left on the device" retry 60 resources_are "$before"
