# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For tests that run on every node at once. All nodes must make the same calls of check, on,
# pair, perftest, over_rdma and same_everywhere, because each of those is a barrier.

# shellcheck source=tools/testing/lib/tap.sh
. "${BASH_SOURCE[0]%/*}/tap.sh"

export RECIPES=${BASH_SOURCE[0]%/*}/../../../Documentation/recipes

# A client that sends verified one-sided requests without end, so its server process may be stopped.
# It gives up on a silent peer after half a second.
# shellcheck disable=SC2034
ENDLESS_MODEL=(nice verbs-model -o -a 14 -l 16384 -m 1000000000)

# Call this before removing a device: opensm spins when its port disappears, and does not find the
# new one. lab-link starts opensm again.
stop_subnet_manager() {
	local manager

	if [ "$LAB_TRANSPORT" = ib ] && manager=$(cat /run/opensm0.pid); then
		kill -9 "$manager"
		rm /run/opensm0.pid
	fi
}

after_check() {
	lab-sync
}

# agree STATUS: a barrier that succeeds on every node or on none, so that they stay in step.
agree() {
	local all

	all=$(lab-sync "$1") && [[ $all != *[1-9]* ]]
}

# on NODE COMMAND...: run COMMAND on one node while the others wait, and return its result on all.
on() {
	local on_status=0

	[ "$NODE" != "$1" ] || "${@:2}" || on_status=$?
	agree $on_status
}

# cases_of MODULE REGEX: the names in the table of cases of a module in tools/testing/modules, except
# those that match REGEX, which need a set-up of their own. So a new case runs without being listed.
cases_of() {
	sed -n '/ cases\[\] = {$/,/^};/s/^\t{ "\([^"]*\)".*/\1/p' "tools/testing/modules/$1.c" |
		grep -vxE "$2" || echo "$1-has-no-table-of-cases"
}

# The number of TCP and RDMA CM listeners.
count_listeners() {
	{ cat /proc/net/tcp /proc/net/tcp6; rdma resource show cm_id; } | grep -cE ' 0A |LISTEN'
}

listening_or_gone() {
	[ "$(count_listeners)" -gt "$1" ] || ! kill -0 "$2"
}

# pair SERVER CLIENT: node0 runs one command line, and node1 the other once the first listens.
# Both must succeed. A server that never ends by itself is stopped if PAIR_STOP is set.
pair() {
	local before server status=0 limit=${PAIR_TIMEOUT:-120}

	if [ "$NODE" = 0 ]; then
		before=$(count_listeners) || true
		eval "exec timeout $limit $1" &
		server=$!
		retry 60 listening_or_gone "$before" $server || status=$?
	fi
	if ! agree $status || ! on 1 eval "timeout $limit $2"; then
		status=1
	fi
	if [ "$NODE" = 0 ]; then
		if [ $status != 0 ] || [ -n "${PAIR_STOP-}" ]; then
			kill $server 2>/dev/null
			wait $server || true
		else
			wait $server || status=$?
		fi
	fi
	agree $status
}

# perftest PROGRAM [OPTION...]: one of perftest's programs, between node0 and node1.
perftest() {
	local line="$* -F -d $RDMA_DEV" status attempt
	# "Nobody listens", on InfiniBand and RoCE or on iWARP.
	local too_early='RDMA_CM_EVENT_REJECTED; error: (8|-111)\.'

	# With -R it connects twice, and its client does not wait for the second listener. Only that
	# is tried again, and the runner shows each time that it was.
	for attempt in {1..5}; do
		status=0
		pair "$line" "$line node0" >/tmp/perftest 2>&1 || status=$?
		[[ $status != 0 && " $* " = *' -R '* ]] || break
		agree "$(grep -cE "$too_early" /tmp/perftest)" && break
		[ "$NODE" = 0 ] || note "RETRY $1: in attempt $attempt, the client came before the listener"
	done
	cat /tmp/perftest
	return $status
}

# with_rule "PORT ACTION OPTION..." COMMAND...
with_rule() {
	local status=0

	# shellcheck disable=SC2086
	on 0 lab-ctl fault add $1 && "${@:2}" || status=$?
	on 0 lab-ctl fault del --all && return $status
}

# counter NAME [DEVICE]: one of the device's counters in `rdma statistic`.
counter() {
	local directory=/sys/class/infiniband/${2:-$RDMA_DEV}/ports/1/hw_counters

	echo 0 >"$directory/lifespan"
	cat "$directory/$1"
}

rdma_bytes() {
	echo $(($(counter tx_bytes) + $(counter rx_bytes)))
}

# over_rdma BYTES COMMAND...: COMMAND must succeed, and each node's device move that much for it.
over_rdma() {
	local before moved over_status=0

	# rxe and siw have no byte counters, so only the command's status is checked there.
	[[ $LAB_DEVICE =~ verbena|local ]] || set -- 0 "${@:2}"
	[ "$1" = 0 ] || before=$(rdma_bytes)
	lab-sync
	"${@:2}" || over_status=$?
	if agree $over_status && [ "$1" != 0 ]; then
		moved=$(($(rdma_bytes) - before))
		echo "$moved bytes went over RDMA, of at least $1"
		[ "$moved" -ge "$1" ] || over_status=1
	fi
	agree $over_status
}

# address NAME: the IP address of a name such as node0, node0r1 or node0-ip6.
address() {
	local ip name

	while read -r ip name; do
		[ "$name" != "$1" ] || echo "$ip"
	done </etc/hosts
}

# ram_disk: make /dev/ram0, of 64 MiB, for a target to export.
ram_disk() {
	modprobe brd rd_nr=1 rd_size=65536
}

# fio_verify FILE [FIO OPTION...]: write 8 MiB in blocks of many sizes, and read them back.
fio_verify() {
	fio --name=verify --filename="$1" --size=8M --rw=randwrite --bsrange=4k-256k --direct=1 \
		--ioengine=libaio --iodepth=16 --verify=crc32c --verify_fatal=1 --verify_state_save=0 \
		--randseed=$RANDOM --thread --clocksource=clock_gettime --disk_util=0 --eta=never "${@:2}"
}

# same_everywhere FILE: every node reads the same from it.
same_everywhere() {
	local sums

	sums=$(lab-sync "$(md5sum <"$1")") && [ -s "$1" ] && [ "$(sort -u <<<"$sums" | wc -l)" = 1 ]
}
