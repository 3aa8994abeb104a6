#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# One lost doorbell or notification stalls this for good.
# lab:
# soak: --env ROUNDS=200000
# timeout: 900
. tools/testing/lib/guest.sh

rounds=${ROUNDS:-50000}
program="ibv_rc_pingpong -d $RDMA_DEV -g $RDMA_GID_INDEX -e -s 64 -n $rounds"
PAIR_TIMEOUT=800 check "$rounds rounds driven by events" pair "$program" "$program node0"
