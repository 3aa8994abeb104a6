#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The lab itself, as a user drives it from a directory of their own.
# lab: none
# shellcheck disable=SC2016
. tools/testing/lib/lab.sh

recipes=$tree/Documentation/recipes
mkdir "$top/extra"

round_trip() {
	head -c 300000 /dev/urandom >"$top/data"
	lab exec 0 -- cat <"$top/data" >"$top/copy" && cmp "$top/data" "$top/copy"
}

terminal() {
	printf 'tty; exit 7\n' | exits 7 /dev/pts/ script -qec 'lab shell 1' /dev/null
}

reboots() {
	lab exec 1 -- touch /tmp/before && lab reboot 1 &&
		lab exec 1 -- sh -c '! test -e /tmp/before && ping -c 1 -w 30 node0'
}

restarts() {
	lab kill 1 && lab start 1 && lab exec 1 -- ping -c 1 -w 30 node0
}

second() {
	VERBENA_LAB=$top/second lab "$@"
}

# The sample sleeps in its own code while it listens.
crash() {
	lab run --nodes 1 --artifacts logs --timeout 200 -- sh -c '
		modprobe verbena_pingpong listen=0.0.0.0 &
		until grep -q pingpong /proc/$!/stack && rdma resource show cm_id | grep -q LISTEN
		do sleep 0.1; done
		echo c >/proc/sysrq-trigger'
}

gone() {
	local pid

	for pid; do
		! grep -qs '^State:.[^Z]' "/proc/$pid/status" || return
	done
}

interrupt() {
	local lab pids

	# Without job control, a command in the background would ignore SIGINT.
	set -m
	lab run -- sh -c 'touch started; sleep 600' &
	lab=$!
	set +m
	retry 120 test -e started || return
	mapfile -t pids < <(cat "$VERBENA_LABS/run$lab"/*.pid)
	kill -INT $lab
	! wait $lab && [ ${#pids[@]} = 3 ] && retry 30 gone "${pids[@]}"
}

check "a bad option is named" exits 2 "'0' is not a number" lab run --nodes 0 -- true
check "a directory without a kernel is refused" exits 2 "build directory" lab run --kernel . -- true
mkdir "$top/kernel"
echo CONFIG_MODULES=y >"$top/kernel/.config"
check "a kernel's missing options are named" exits 1 "-e EROFS_FS" lab run --kernel "$top/kernel" -- true
check "exec needs a lab" exits 1 "no lab is up" lab exec 0 -- true

check "up" lab up --env 'GREETING=a  b' --share "$top/extra" --append 0:lab_test=1 --gdb 1 \
	--artifacts logs
check "a second up is refused" exits 1 "up already" lab up
check "arguments arrive as they are" gives '<a b><><*>' lab exec 0 -- printf '<%s>' 'a b' '' '*'
check "lines name their node" gives $'[node0] 0/2 a  b\n[node1] 1/2 a  b' \
	sorted lab exec all -- sh -c 'echo "$NODE/$NODES $GREETING"'
check "input and output are binary" round_trip
check "the exit status comes back" exits 3 "node. exited with status 3" lab exec all -- sh -c 'exit 3'
check "a missing command is named" exits 127 "nonesuch" lab exec 0 -- nonesuch
check "directories are writable" eval 'lab exec 0 -- touch here ../extra/there && ls here ../extra/there'
check "--append" gives '[node0] lab_test=1' \
	lab exec all -- sh -c 'grep -ow lab_test=1 /proc/cmdline; true'
check "--gdb" prints '^rip' gdb -nx -batch -ex "target remote $VERBENA_LAB/node1.gdb" -ex 'info registers rip'
check "there is no route out" gives "" lab exec 0 -- ip route show default
check "lab-sync fails once a node has finished" exits 1 "node0 has finished" \
	lab exec all -- sh -c 'hostname | grep -q 0 || lab-sync'
check "lab-ctl" prints node1 lab exec 0 -- lab-ctl status
check "shell has a terminal" terminal
check "a second lab runs the CI example, and says what moved" exits 0 '^lab: RDMA moved [1-9]' \
	second run --require-rdma --keep --timeout 200 --share "$recipes" -- "$recipes/ci.sh"
check "--keep leaves it up" gives 1 second exec 1 -- printenv NODE
check "until it is taken down" second down
check "reboot" reboots
check "kill and start" restarts
check "a timeout ends the command" exits 124 "timed out" lab exec --timeout 1 0 -- sleep 600
check "and dumps the guests" retry 30 grep -q "Show Blocked State" logs/node0.log
check "and the adapter" grep -q node0 logs/status.log
check "a kernel warning fails the lab" eval \
	'lab exec 0 -- sh -c "echo \"<4>WARNING: test\" >/dev/kmsg" && exits 1 "node0 logged" lab down'
check "a panic fails the run" exits 255 "Kernel panic" crash
check "and leaves the blocked tasks" grep -q 'task:modprobe .*state:D' logs/node0.log
check "their source lines" grep -E ' samples/verbena_pingpong\.c:[0-9]+$' logs/node0.trace
check "and the adapter's status" grep -q node0 logs/status.log
check "with nothing of the earlier lab's" fails grep -E 'WARNING: test|node1' logs/{node0,status}.log
check "--require-rdma fails a run without RDMA, in its last line" \
	gives $'lab: --require-rdma fails the run: no RDMA traffic\nstatus 1' \
	eval '{ lab run --nodes 1 --require-rdma -- ibv_devinfo; echo status $?; } 2>&1 | tail -n 2'
check "Ctrl-C leaves no process" interrupt
