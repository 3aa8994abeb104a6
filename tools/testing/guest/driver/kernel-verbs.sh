#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The verbs as kernel consumers call them.
# lab: --kernel debug
. tools/testing/lib/driver.sh

for name in $(cases_of verbena_verbs_cases 'late_last_wqe|dead_adapter|use_after_unmap'); do
	check "${name//_/ }" on 0 verbs_case "$name"
done
check "the cases unload" on 0 rmmod verbena_verbs_cases
