#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Every reject reason, injected by the adapter, reaches a kernel consumer through the real rdma_cm.
# Both the kernel and verbena_cm must name it, from the table of the port's transport.
# lab:
# lab: --transport {iwarp,ib}
. tools/testing/lib/cm.sh

parameters=/sys/module/verbena_cm_probe/parameters
server=$(address node0)
transport=$(case $LAB_TRANSPORT in roce) echo RoCE ;; ib) echo InfiniBand ;; *) echo iWARP ;; esac)

# is_named STATUS: the probe's last attempt ended with STATUS, which both functions know.
is_named() {
	local status kernel ours line

	cat $parameters/result
	IFS='|' read -r _ status kernel ours line <$parameters/result
	[ "$status" = "$1" ] && [ -n "$kernel" ] && [ "$kernel" != "unrecognized reason" ] &&
		[[ $(lab-ctl explain -- "$1") == "$1: $ours ("* ]] &&
		[[ $line == *" on $transport, status $1 ($ours): "* ]]
}

connect() {
	printf %s "$server" >$parameters/connect
}

closed_port() {
	connect && is_named "$1"
}

# inject STATUS [REASON]
inject() {
	lab-ctl fault add node1 reject --reason "${2:-$1}" --private-data c0ffee --count 1 &&
		connect && is_named "$1" &&
		{ [ "$1" = -110 ] || grep -q "private data c0ffee" $parameters/result; }
}

inject_at_listener() {
	on 1 lab-ctl fault add node0 reject --reason "$1" --at-listener --count 1 &&
		pair "sh -c 'printf $server >$parameters/listen'" \
			"sh -c 'printf $server >$parameters/connect'" &&
		on 0 is_named "$1"
}

check "the probe loads" modprobe verbena_cm_probe || exit
if is_iwarp; then
	check "a closed port is -ECONNREFUSED" on 1 closed_port -111
	check "-ECONNREFUSED" on 1 inject -111 ECONNREFUSED
	check "-ECONNRESET" on 1 inject -104 ECONNRESET
	check "-ETIMEDOUT" on 1 inject -110 ETIMEDOUT
else
	check "a closed port is reason 8" on 1 closed_port 8
	for reason in {1..3} {5..33} 35; do
		check "reason $reason" on 1 inject "$reason"
	done
	# ib_cm takes this one only from the side that made the request.
	check "reason 4, at the listener" inject_at_listener 4
fi
check "the rules are removed" on 1 lab-ctl fault del --all
check "the probe unloads" rmmod verbena_cm_probe
