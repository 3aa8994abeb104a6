#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Each buggy program is reported on every run, with its rule, request and source lines.
# quick: --strict --nodes 1
# lab: --strict --nodes 1 --kernel debug
# soak: --strict --nodes 1 --env RUNS=20 --transport {roce,ib}
# timeout: 900
. tools/testing/lib/strict.sh

runs=${RUNS:-1}
prompt=(send_buffer_changed send_buffer_changed__builders unfenced_read unfenced_read__inline
	overlapping_receives mr_in_use mr_in_use__receive stale_mr stale_mr__receive
	nothing_signaled cq_too_small cq_too_small__receives mtu_mismatch psn_mismatch
	read_depth_mismatch qp_not_ready)
# These spend seconds asleep, so they overlap.
slow=(unacked_events lost_wakeup lost_wakeup__receive no_receive)

always_reported() {
	for ((run = 0; run < runs; run++)); do
		run_bug "$@" || return
	done
	take_reports && reported "$@" "$runs"
}

all_slow_ones_end() {
	local jobs=() bug job

	for bug in "${slow[@]}"; do
		run_bug strict-bugs "$bug" &
		jobs+=($!)
		sleep 0.5
	done
	for job in "${jobs[@]}"; do
		wait "$job" || return
	done
	take_reports || return
	for bug in "${slow[@]}"; do
		reported strict-bugs "$bug" 1 || return
	done
}

for bug in "${prompt[@]}"; do
	check "$bug" always_reported strict-bugs "$bug"
done
for bug in send_buffer_changed__builders mr_in_use; do
	check "$bug, without optimisation" always_reported strict-bugs-O0 "$bug"
done
for ((round = 1; round <= runs; round++)); do
	check "${slow[*]} (run $round)" all_slow_ones_end
done

names_the_sleeper() {
	awk '/^  process / { pid = $NF } /^  detail / { named = "(" $3 ")" == pid }
		END { exit !named }' /tmp/stderr.strict-bugs.lost_wakeup
}

check "a lost wake-up names the thread that sleeps" names_the_sleeper
check "a channel that nobody listens to has no sleeper" \
	eval 'strict-bugs correct__not_listening && lab-ctl reports'

run_bug strict-bugs mtu_mismatch
check "status shows a report" prints '^  posted at .*bugs.c:[0-9]+, in mtu_mismatch' lab-ctl status
check "reports has a status of its own" exits 3 'path_mtu is 1024 bytes here, and 512' \
	lab-ctl reports --clear
check "and --clear forgets them" prints ': 0 reports' lab-ctl reports

strict-bugs no_receive 2>/dev/null &
check "status names a QP's process" retry 30 prints "user strict-bugs \($!\)" lab-ctl status
wait
take_reports
