#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The in-kernel ping-pong between two nodes.
# lab: --kernel {6.1,7.2}
# lab: --kernel debug
# lab: --kernel debug --device {rxe,siw}
# lab: --device local
. tools/testing/lib/cm.sh

server=$(address node0)

pingpong() {
	local status=0

	with_log pair "modprobe verbena_pingpong listen=$1 $3" \
		"modprobe verbena_pingpong connect=$2 $3" >/tmp/pingpong || status=$?
	cat /tmp/pingpong
	rmmod verbena_pingpong || status=$?
	agree $status && on 1 grep -q "data verified" /tmp/pingpong
}

check "SEND, WRITE and READ move verified data" pingpong 0.0.0.0 "$server" rounds=20
check "an odd size, over IPv6" pingpong "$(address node0-ip6)" "$(address node0-ip6)" \
	"rounds=3 size=200001"
check "a closed port is explained" on 1 prints "nothing listens on that address and port" \
	with_log modprobe verbena_pingpong connect="$server"
check "bad parameters are refused" \
	exits 1 'Invalid argument' modprobe verbena_pingpong connect=nonsense
check "the helpers unload" eval "modprobe verbena_cm && rmmod verbena_cm"
