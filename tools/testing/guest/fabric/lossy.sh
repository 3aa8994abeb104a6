#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Verified traffic over an uplink that loses, duplicates and reorders 5% of the packets each way.
# lab: --adapters 2
# soak: --adapters 2 --env MIB=1024
# timeout: 600
. tools/testing/lib/lossy.sh

mib=${MIB:-16}
# Few QPs, since each message of the CM that is lost takes seconds to repeat.
qps=4

check "add the rules" on 0 add_lossy_rules
PAIR_TIMEOUT=500 check "$mib MiB arrive exactly once and in order" over_rdma $((mib << 20)) \
	pair verbs-model "verbs-model -q $qps -m $mib -a 14 node0"
check "every rule struck its share" on 0 every_rule_struck
check "delete the rules" on 0 lab-ctl fault del --all
