#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Commands in a lab of three: choosing nodes, killing them, output, leftovers and shared files.
# lab: none
# shellcheck disable=SC2016
. tools/testing/lib/lab.sh

MIB=$((1 << 20))

# leaves_nothing STATUS ENDING OPTION...: these escape from the process group and from the parent.
leaves_nothing() {
	exits "$1" '' lab exec "${@:3}" -- sh -c "(setsid sleep 701 &); nohup sleep 702 >/dev/null & $2" &&
		lacks 'sleep 70[12]' lab exec all -- ps ax
}

supervisor_peak_kib() {
	local supervisor

	supervisor=$(awk '/^PPid/ { print $2 }' "/proc/$(<"$VERBENA_LAB/node0.pid")/status")
	awk '/^VmHWM/ { print $2 }' "/proc/$supervisor/status"
}

# The reader is slow to start, and the output has no newline.
long_line() {
	local before

	before=$(supervisor_peak_kib)
	lab exec 0, -- head -c 64M /dev/zero | { sleep 3; wc -c; } >count
	echo "$(<count) bytes; the supervisor grew from $before to $(supervisor_peak_kib) KiB"
	[ "$(<count)" = $((64 * MIB + 9)) ] && [ $(($(supervisor_peak_kib) - before)) -lt 16384 ]
}

long_lines_keep_their_node() {
	lab exec 0,1 -- sh -c 'head -c 1M /dev/zero | tr "\0" $NODE' >lines &&
		gives $'[node0] 0\n[node1] 1' eval 'tr -s 01 <lines | sort -u' &&
		gives $((2 * MIB)) eval 'cut -d" " -f2 lines | tr -d "\n" | wc -c'
}

stopped_and_continued() {
	local client

	head -c 8M /dev/urandom >data
	lab exec 0 -- cat data data data </dev/null > >(cksum >sum) &
	client=$!
	for _ in {1..20000}; do
		kill -STOP $client 2>/dev/null || break
		kill -CONT $client
		sleep 0.001
	done
	wait $client && retry 30 test -s sum && cat data data data | cksum | cmp - sum
}

appends() {
	lab exec all -- sh -c 'lab-sync; for i in $(seq 50); do echo $NODE $i >>each; done
		for i in $(seq 50); do echo $NODE $i; done >>once' &&
		gives 150 eval 'sort -u each | grep -cE "^. [0-9]+$"' &&
		gives 150 eval 'sort -u once | grep -cE "^. [0-9]+$"'
}

shared_mapping() {
	printf abcd >mapped && lab exec 0 -- python3 -c 'import mmap, os
with mmap.mmap(os.open("mapped", os.O_RDWR), 0) as memory:
    memory[:2] = b"AB"
    memory.flush()' && gives ABcd cat mapped
}

remains_are_cleared() {
	local dead=$VERBENA_LABS/dead$$

	mkdir "$dead" && touch "$dead"/{lab.log,disk.img} &&
		python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' \
			"$dead/lab.sock" && "$@" && [ ! -e "$dead" ]
}

check "up clears the remains of a killed lab" remains_are_cleared lab up --nodes 3 --memory 512M || exit
check "exec takes a list" gives $'[node0] 0 2\n[node2] 0 2' \
	sorted lab exec 2,node0 -- sh -c 'echo $(lab-sync $NODE)'
check "a bad list is refused" exits 1 "no node '7'" lab exec 0,7 -- true

check "a command that ends leaves nothing running" leaves_nothing 0 true all
check "nor does one that times out" leaves_nothing 124 'sleep 700' --timeout 2 1
check "nor its lab-ssh" leaves_nothing 0 'lab-ssh 2 "setsid sleep 701 >/dev/null 2>&1 &"' 0
check "what its ssh starts lasts as long as it does" lab exec 0 -- sh -c \
	'ssh node2 "setsid sleep 705 >/dev/null 2>&1 &" && sleep 1 && ssh node2 pgrep -xf sleep.705'
check "and no longer" retry 30 lacks 'sleep 705' lab exec 2 -- ps ax
check "a server in the background lasts while any node runs" lab exec 0,1 -- sh -c \
	'if [ $NODE = 0 ]; then sleep 703 & else sleep 2; lab-ssh 0 pgrep -x sleep; fi'
check "lab-daemon's stays" eval 'lab exec 0 -- lab-daemon sh -c "sleep 704 &" &&
	lab exec 0 -- pkill -xf "sleep 704"'

check "output is bounded in memory" timed "64 MiB with no newline" long_line
check "long lines keep their node" long_lines_keep_their_node
check "stopping and continuing the client loses nothing" stopped_and_continued
check "nodes append to one file" appends
check "a shared file can be mapped" shared_mapping

check "a script kills a node, and goes on without it" gives $'[node0] 0 1\n[node1] 0 1' \
	sorted lab exec all -- sh -ec 'lab-sync; case $NODE in 0) lab kill 2 ;; 2) sleep 600 ;; esac
		echo $(lab-sync $NODE)'
check "status shows it" prints '^node2 +killed' lab status
check "exec all serves the survivors" gives $'[node0] 0\n[node1] 1' sorted lab exec all -- printenv NODE
check "naming the dead one is refused" exits 1 "node2 has been killed" lab exec 1,2 -- true
check "a script starts it" gives node2 lab exec 0 -- sh -ec 'lab start 2; lab-ssh 2 hostname'
check "a command that finishes nowhere fails" exits 255 "every node was stopped" \
	lab exec 2, -- sh -c 'lab kill 2; sleep 600'
check "down" lab down
