#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A guest with the device cannot be migrated, but can be unplugged, migrated and plugged in again.
# The lab's guests are tied to their shared directories, so this one is made from attach-args
# alone, and the lab's node is its peer.
# lab: --nodes 1

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

work=$(mktemp -d "$PWD/build/migrate.XXXXXX")
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -r "$work"' EXIT

# qmp NAME: send the commands on standard input to that QEMU, and print its answers.
qmp() {
	{ echo '{"execute": "qmp_capabilities"}' && cat; } |
		socat -t 30 - "UNIX:$VERBENA_LAB/$1.qmp" | jq -ec 'select(.return or .error)'
}

# ask NAME COMMAND [ARGUMENTS]
ask() {
	echo "{\"execute\": \"$2\", \"arguments\": {${3-}}}" | qmp "$1"
}

# start NAME ATTACH-OPTION [QEMU-ARGUMENT...]: each QEMU has a port of its own name.
start() {
	local attach

	verbena port add "$VERBENA_LAB/$1.sock" &&
		eval "attach=($(verbena attach-args --memory 256M "$2" "$1"))" || return
	nice qemu-system-x86_64 -M q35,sata=off -nodefaults -display none -serial "file:$work/$1.console" \
		-qmp "unix:$VERBENA_LAB/$1.qmp,server=on,wait=off" -kernel "$work/vmlinuz" \
		-initrd "$work/initrd" "${attach[@]}" "${@:3}" \
		-append 'console=ttyS0 quiet nokaslr mitigations=off cryptomgr.notests no_timer_check' \
		>"$work/$1.log" 2>&1 &
	retry 60 ask "$1" query-status
}

# talked NAME COUNT: the guest has finished its COUNTth rping since it booted.
talked() {
	guest 0 rping_serve && retry 90 grep -q "^rping $2 worked" "$work/$1.console" && return
	tail -n 20 "$work/$1".{log,console}
	return 1
}

boot() {
	guest 0 tools/testing/lab/migrant-image "$work" && start from --hotplug && talked from 1
}

migrate() {
	ask from migrate "\"uri\": \"unix:$VERBENA_LAB/migration\""
}

unplug() {
	ask from device_del "\"id\": \"$1\"" &&
		retry 60 lacks "\"$1\"" ask from qom-list '"path": "/machine/peripheral"'
}

still_refused() {
	unplug verbena-from && prints 'Migration is disabled' migrate
}

migrated() {
	unplug verbena.migration-blocker &&
		lacks error ask from object-del '"id": "verbena.migration-blocker-ram"' &&
		start to --unplugged -incoming "unix:$VERBENA_LAB/migration" && lacks error migrate &&
		retry 120 prints '"status":"(completed|failed)"' ask from query-migrate &&
		retry 10 prints '"status":"running"' ask to query-status
}

plugged() {
	verbena attach-args --qmp to | lacks error qmp to && talked to 2
}

check "the lab's own guest cannot be migrated" prints ivshmem lab qmp 0 query-migrate
check "a guest made from attach-args uses RDMA" boot || exit
check "QEMU refuses to migrate it" prints 'Migration is disabled' migrate
check "or to save it" prints 'Migration is disabled' \
	ask from human-monitor-command '"command-line": "savevm"'
check "it refuses for as long as the blocker is there" still_refused
check "without both, the guest migrates" migrated
check "it gets a new port, and uses RDMA again" plugged
check "and is protected again" prints ivshmem ask to query-migrate
