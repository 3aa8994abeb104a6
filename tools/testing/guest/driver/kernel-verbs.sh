#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The verbs as kernel consumers call them.
# lab: --kernel debug
. tools/testing/lib/driver.sh

for name in posting_errors wrong_state flush_any_opcode drain_datagram page_sizes atomics \
	shared_receives; do
	check "${name//_/ }" on 0 verbs_case $name
done
check "the cases unload" on 0 rmmod verbena_verbs_cases
