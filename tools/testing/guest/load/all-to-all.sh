#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Verified traffic between every pair of eight guests under random faults, for 20 minutes or
# $SOAK_SECONDS: scripts/run-tests --soak --lab='--nodes 8 --env SOAK_SECONDS=60' all-to-all
# soak: --nodes 8 --memory 512M
# timeout: 2400
. tools/testing/lib/usage.sh

faults=("drop --rate 1%" "duplicate --rate 2%" "reorder --rate 2%" "corrupt --rate 1%"
	"delay --rate 1% --time 20ms" "rnr --rate 5%")

add_faults() {
	local fault

	for fault in "${faults[@]}"; do
		# shellcheck disable=SC2086
		((RANDOM % 3)) || lab-ctl fault add "node$NODE" $fault --seed $RANDOM >/dev/null || return
	done
}

# Each node serves all those above it and calls all those below, with traffic both ways.
exchange() {
	local peer pid pids=() status=0

	for ((peer = 0; peer < NODES; peer++)); do
		if ((peer > NODE)); then
			verbs-model -p $((7500 + peer)) &
		elif ((peer < NODE)); then
			verbs-model -p $((7500 + NODE)) -m 2 -s $RANDOM -a 16 "node$peer" &
		else
			continue
		fi
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid" || status=1
	done
	return $status
}

rounds() {
	local round end=$((SECONDS + ${SOAK_SECONDS:-1200}))

	for ((round = 1; ; round++)); do
		RANDOM=$((round * NODES + NODE))
		add_faults && exchange
		agree $? && on 0 lab-ctl fault del --all || return
		on 0 test $SECONDS -lt $end || break
	done
	echo "$round rounds"
}

repaired_something() {
	[ $(($(counter duplicates) + $(counter out_of_sequence) + $(counter rx_rnr_naks))) -gt 0 ]
}

start=$(port_usage)
check "all data arrives once and in order" rounds
check "the faults struck" repaired_something
check "the adapter's memory returns to its start" retry 120 port_usage_is "$start"
