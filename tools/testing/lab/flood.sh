#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# QEMU queues the doorbells that the adapter has not read, without limit. So it must keep up.
# soak:

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

DOORBELLS=4000000
# A queued doorbell takes 24 bytes at least, so this is a sixth of them.
MAX_GROWTH_KIB=16384

# Guest RAM is shared memory, and so is not counted.
qemu_size() {
	awk '/^RssAnon/ { print $2 }' "/proc/$(<"$VERBENA_LAB/node0.pid")/status"
}

doorbells() {
	status '.ports[0].counters.doorbells'
}

# The first, short flood has QEMU translate the code.
flood() {
	local size rung

	guest 0 doorbell-flood 1000 && size=$(qemu_size) && rung=$(doorbells) &&
		timed "the flood" guest 0 doorbell-flood $DOORBELLS || return
	size=$(($(qemu_size) - size))
	note "QEMU grew by $size KiB"
	[ $(($(doorbells) - rung)) -ge $DOORBELLS ] && [ $size -lt $MAX_GROWTH_KIB ]
}

check "traffic starts" serve_traffic || exit
check "a flood of doorbells does not grow QEMU" flood
check "the traffic goes on" traffic_progresses
