#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The user-space verbs, between QPs of one guest. The two nodes share the groups out.
# lab: --kernel {lts,debug}
# lab: --transport ib
# lab: --cpus 4
# soak: --kernel latest
# soak: --iommu

groups=(posting states addressing cq)
[ "$LAB_TRANSPORT" != roce ] || groups+=(ethernet)
[ "$NODE" = 0 ] || groups=(srq memory limits threads batches isolation)

echo 2 >/proc/sys/vm/nr_hugepages
verbs-test "${groups[@]}"
status=$?
echo 0 >/proc/sys/vm/nr_hugepages
lab-sync
exit $status
