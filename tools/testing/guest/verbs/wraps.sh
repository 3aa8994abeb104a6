#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# PSNs, ring indices and a key's generations wrap while packets are lost, repeated and late.
# lab: --kernel debug
. tools/testing/lib/lossy.sh

check "add the rules" on 0 add_lossy_rules
check "the wraps lose nothing" on 0 verbs-test wraps
check "every rule struck its share" on 0 every_rule_struck
check "delete the rules" on 0 lab-ctl fault del --all
