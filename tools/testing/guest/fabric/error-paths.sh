#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The manual's how-to, and the faults that need a verbs program to be seen.
# lab:
# boot: own
. tools/testing/lib/nvmeof.sh

pingpong="ibv_rc_pingpong -c -d $RDMA_DEV -g $RDMA_GID_INDEX -n 20"

told_to_wait() {
	local before

	before=$(counter rx_rnr_naks)
	pair "$pingpong" "$pingpong node0" && on 1 test $(($(counter rx_rnr_naks) - before)) = 3
}

sees_status() {
	PAIR_STOP=1 pair "$pingpong" "sh -c '$pingpong node0 2>&1 | grep \"Failed status $1\"'"
}

check "RNR" with_rule "node0 rnr --count 3" told_to_wait
check "a chosen completion status" with_rule "node1 error --nth 5 --status rem-op-err" \
	sees_status "remote operation error"
check "a failed command" with_rule "node1 command --op create-cq" \
	on 1 prints "Couldn't create CQ" eval "$pingpong node0"
check '"Test your error paths"' "$RECIPES/error-paths.sh"
