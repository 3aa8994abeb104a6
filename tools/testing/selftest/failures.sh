#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What the lab says when a command fails, and the faults that fail a command which passed.
# lab: none
# shellcheck disable=SC2016
. tools/testing/lib/lab.sh

status_of() {
	verbena status --json | jq -e "$1"
}

crash_engine() {
	local crashes

	crashes=$(status_of .crashes) && kill -SEGV "$(status_of .engine_pid)" &&
		retry 60 status_of ".crashes > $crashes" && verbena restart
}

kernel_says() {
	lab exec 0 -- sh -c 'for line; do echo "<4>$line" >/dev/kmsg; done' - "$@"
}

report_from() {
	kernel_says "WARNING: at check_sync" "Call Trace:" " sync_it [$1]" "---[ end trace 0 ]---"
}

export allowed='WARNING: at check_sync.*\n.*\n.*\[ib_isert\]'

# Stands in for lockdep's own file, which only the debug kernel has.
with_lockdep_off() {
	lab exec 0 -- sh -ec 'mkdir /run/proc; mount --bind /proc /run/proc; mount -t tmpfs x /proc
		echo " debug_locks:    0" >/proc/lockdep_stats' && "$@"
	set -- $?
	lab exec 0 -- umount -n /proc && return "$1"
}

full_disk() {
	ln -sf /dev/full logs/node0.log && kernel_says "BUG: while the disk is full" &&
		exits 1 'node0 logged: .*BUG: while' lab check
}

check "a missing -- is named" exits 2 'missing `--`' lab run --nodes 1 ./my-test
check "for exec too" exits 2 'missing `--`' lab exec 0 ls -l

check "up" lab up --nodes 1 --memory 400M --artifacts logs --require-rdma || exit
check "a command fails" kept 1 lab exec all -- misbehave stray
check "and the adapter says why" shown 'adapter: node0.*no QP has that number'
check "and its status is kept" grep 'no QP has that number' logs/status.log
check "packets that reach no QP are not traffic" prints 'no RDMA traffic' lab status

check "a command hangs" kept 124 lab exec --timeout 10 0 -- sh -c 'misbehave hang; true'
check "its stack is shown, with lines" shown 'send_and_wait at .*misbehave\.c:[0-9]+'
check "and kept" grep send_and_wait logs/node0.stacks
check "and what its QP waits for" shown 'node0 QP [0-9]+ \(RC, RTS, to QP [0-9]+\) waits for .*receive'

check "a crash is named" exits 139 'crashed with SIGSEGV' lab exec 0 -- misbehave crash
check "also if a script hides it" exits 1 'misbehave \(process [0-9]+\) crashed: segfault' \
	lab exec all -- sh -c 'misbehave crash || exit 1'
check "an out-of-memory kill is named" exits 137 'out of memory, and its kernel killed misbehave' \
	lab exec 0 -- misbehave hoard
printf '#!/bin/sh\r\ntrue\r\n' >dos.sh
printf '#!/bin/sh\n' >../outside.sh
ln -s ../outside.sh link.sh
chmod +x dos.sh ../outside.sh
check "a script with CRLF is named" exits 127 'dos.sh has CRLF' lab exec 0 -- ./dos.sh
check "also behind its interpreter" exits 127 'dos.sh has CRLF' lab exec 0 -- sh -c 'sh dos.sh'
check "a path that is not shared is named" exits 127 "outside.sh is not shared.* --share $top$" \
	lab exec all -- "$top/outside.sh"
check "also behind a link" exits 1 'outside.sh is not shared' lab exec 0 -- cat link.sh
check "none of that is a fault of the lab's" lab check

check "a warning that no console showed fails" eval 'lab exec 0 -- sh -c \
	"echo 512 >/proc/sys/kernel/tainted" && exits 1 "tainted by a warning" lab check'
check "an expected report passes" eval 'report_from ib_isert && lab check "$allowed"'
check "the same headline from elsewhere fails" eval 'report_from verbena && report_from ib_isert &&
	exits 1 check_sync lab check "$allowed"'
check "a pattern cannot start below the headline" eval 'report_from ib_isert &&
	exits 1 check_sync lab check ib_isert'
check "a kernel whose lockdep is off fails" with_lockdep_off exits 1 'lockdep is off' lab check
check "a report fails although its log cannot be written" full_disk
check "an engine that crashed fails" eval 'crash_engine && exits 1 "engine died of SIGSEGV" lab check'
check "one that was asked to restart does not" eval 'verbena restart && lab check'
check "a QEMU that died fails" eval 'kill -9 $(<"$VERBENA_LAB/node0.pid") &&
	retry 60 prints "node0 +exited" lab status && exits 1 "node0: .*died with SIGKILL" lab down'
