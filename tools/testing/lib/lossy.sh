# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Node 0's port loses, duplicates and reorders 5% of its packets each way.

# shellcheck source=tools/testing/lib/guest.sh
. "${BASH_SOURCE[0]%/*}/guest.sh"

add_lossy_rules() {
	local action

	for action in drop duplicate reorder; do
		lab-ctl fault add node0 $action --rate 5% --seed 1 --direction both || return
	done
}

every_rule_struck() {
	lab-ctl fault list --json | jq -e '[.faults[] | select(.strikes > .events / 25)] | length == 3'
}
