#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The command lines of `verbena fault` and `verbena capture`, against an adapter with no guest.
# quick: none
. tools/testing/lib/tap.sh

work=$(mktemp -d)
export VERBENA_CONTROL=$work/control.sock
verbena serve --port "$work/a.sock" --port "$work/b.sock" 2>"$work/log" &
adapter=$!
trap 'kill $adapter; wait; rm -r "$work"' EXIT

# refused REGEX ARGUMENT...
refused() {
	fails verbena "${@:2}" && prints "$1" verbena "${@:2}"
}

# listed JSON [PORT]: the rules' IDs are these.
listed() {
	verbena fault list --json "${@:2}" | jq -e "[.faults[].id] == $1"
}

add_three() {
	[ "$(verbena fault add a drop --nth 3)" = 1 ] &&
		verbena fault add --rate '5 %' b DELAY --time=10MS --op 'Send, READ_RESPONSE' &&
		verbena fault add b reject --reason 8 --json | jq -e '.id == 3 and .port == "b"'
}

delete_them() {
	verbena fault del 2 && listed '[1, 3]' && verbena fault del --all b && listed '[1]' &&
		verbena fault del --all && prints '^No rules' verbena fault list
}

port_goes_away() {
	verbena fault add b drop || return
	verbena capture b -w "$work/pcap" 2>"$work/said" &
	retry 30 test -s "$work/pcap" && verbena port del b && wait $! && listed '[]'
}

check "the adapter starts" retry 30 verbena fault list
check "add prints the rule's ID" add_three
check "list shows the rules" prints '^1 +a +0 +0 +drop --nth 3$' verbena fault list
check "list shows one port's" listed '[2, 3]' b
check "del takes an ID, a port or all" delete_them
check "an unknown port" refused 'no port "c"' fault add c drop
check "an unknown rule" refused 'no rule 9' fault del 9
check "del needs an argument" refused "rule's number" fault del
check "an option given twice" refused 'given twice' fault add a drop --nth 1 --nth 2
check "a bad value" refused 'such as 50us' fault add a delay --time soon
check "too much private data" refused 'at most 148 bytes' \
	fault add a reject --private-data "$(printf %0298d 0)"
check "fatal needs a guest" refused 'no running guest' fault add a fatal
check "capture needs a file" refused 'and -w' capture a
check "capture names a file that it cannot write" refused "cannot write $work/no/file" \
	capture a -w "$work/no/file"
check "a port takes its rules and captures with it" port_goes_away
