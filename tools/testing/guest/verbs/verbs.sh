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

echo 2 >/proc/sys/vm/nr_hugepages
verbs-test "${groups[@]}"
status=$?
echo 0 >/proc/sys/vm/nr_hugepages
lab-sync
exit $status
