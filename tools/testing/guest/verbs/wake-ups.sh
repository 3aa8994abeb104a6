#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# One lost doorbell or notification stalls this for good.
# soak:
# timeout: 900
. tools/testing/lib/guest.sh

program="ibv_rc_pingpong -d $RDMA_DEV -g $RDMA_GID_INDEX -e -s 64 -n 200000"
PAIR_TIMEOUT=800 check "200,000 rounds driven by events" pair "$program" "$program node0"
