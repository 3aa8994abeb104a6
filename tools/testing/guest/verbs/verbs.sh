#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The user-space verbs, between QPs of one guest. The two nodes share the groups out.
# lab: --kernel {lts,debug}
# lab: --transport ib
# lab: --cpus 4
# soak: --kernel latest
# soak: --iommu

# Every group but those that need another script's set-up.
elsewhere='attributes|card|churn.*|contexts|large|many|paging_slowly|wraps'
[ "$LAB_TRANSPORT" = roce ] || elsewhere+='|ethernet'
mapfile -t groups < <(verbs-test --list | grep -vxE "$elsewhere" | sort |
	awk "NR % $NODES == $NODE")

# The kernel stops filling the pool at any signal, with no error. The shell's own echo would at
# times meet the SIGCHLD of the list above.
sysctl -qw vm.nr_hugepages=2
verbs-test "${groups[@]}"
status=$?
sysctl -qw vm.nr_hugepages=0
lab-sync
exit $status
