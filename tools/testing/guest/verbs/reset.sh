#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What a reset does to a kernel consumer's QP, to its late events, and to the device's name.
# lab: --kernel debug
. tools/testing/lib/driver.sh

reset() {
	write 1 "$PCI/reset"
}

under_kernel_qp() {
	local consumer

	verbs_case dead_adapter &
	consumer=$!
	retry 60 prints 'state RTS.*verbena_verbs' rdma resource show qp && reset
	wait $consumer
}

# named_after_reset NAME EXPECTED
named_after_reset() {
	rdma dev set "$(ls "$PCI/infiniband")" name "$1" && reset &&
		[ "$(ls "$PCI/infiniband")" = "$2" ]
}

check "an event from before a QP's reset does not count after it" on 1 verbs_case late_last_wqe
check "a dead adapter's QP flushes and raises its last event" on 1 under_kernel_qp
check "the cases unload" on 1 rmmod verbena_verbs_cases
check "a device keeps its name" on 1 named_after_reset mine mine
check "a name is never taken for a format" on 1 named_after_reset 'a%s%s' "$RDMA_DEV"
check "the device is ready again" on 1 lab-link
