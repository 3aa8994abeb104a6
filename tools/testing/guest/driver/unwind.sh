#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Each allocation and each command of the probe and of the create verbs fails in turn.
# lab: --kernel debug --nodes 1 --env STRIDE=7
# soak: --kernel debug --nodes 1 --transport {roce,iwarp} --append kmemleak=on --env STRIDE=1
# An InfiniBand probe maps over a thousand receives for the core, so it takes longer strides.
# soak: --kernel debug --nodes 1 --transport ib --env STRIDE=14
# boot: own
# timeout: 2400
# The kernel forgets that it failed to make an interrupt's file in /proc. A handler that the
# driver leaves behind gives another message from the same function.
# allow-log: WARNING: .* remove_proc_entry.*\(name '\w+'\)$(?s:.*) unregister_irq_proc\+
. tools/testing/lib/driver.sh

debugfs=/sys/kernel/debug

# Only allocations that the driver asks for, itself or through a few calls, can fail.
aim_at_driver() {
	local injector size start

	read -r size start < <(awk '$1 == "verbena" { print $2, $6 }' /proc/modules)
	for injector in $debugfs/{failslab,fail_page_alloc}; do
		write N "$injector/ignore-gfp-wait" && write 0 "$injector/verbose" &&
			write 10 "$injector/stacktrace-depth" &&
			write "$start" "$injector/require-start" &&
			write "$(printf 0x%x $((start + size)))" "$injector/require-end" || return
	done
	write 0 $debugfs/fail_page_alloc/min-order
}

create_verbs() {
	local objects

	objects=$(adapter_objects) && verbs_unwind "$RDMA_DEV" && [ "$(adapter_objects)" = "$objects" ]
}

# Each round of the program meets one refusal, and retries.
create_commands() {
	local objects

	objects=$(adapter_objects) &&
		lab-ctl fault add node0 command --op create-cq,create-qp,create-srq,create-mr \
			--errno ENOMEM --every 2 &&
		verbs_unwind "$RDMA_DEV" refused && lab-ctl fault del --all &&
		[ "$(adapter_objects)" = "$objects" ]
}

# A probe may get over a failure, so it need not fail. It must leave nothing behind.
undo_probe() {
	[ ! -e "$PCI/driver" ] || unbind
	! has_device && [ ! -e "$PCI/msi_irqs" ] && [ ! -e "/sys/class/net/$RDMA_NETDEV" ]
}

probe_allocations() {
	local nth left=0 failed=0

	stop_subnet_manager
	unbind || return
	for ((nth = 1; left == 0 && nth < 2000; nth += STRIDE)); do
		{
			echo $nth >/proc/self/fail-nth
			echo "$FUNCTION" >&3 || failed=$((failed + 1))
			read -r left </proc/self/fail-nth
			echo 0 >/proc/self/fail-nth
		} 3>$DRIVER/bind
		undo_probe || return
	done
	echo "$failed probes failed before allocation $nth"
	[ $failed -gt 0 ] && [ "$left" != 0 ]
}

probe_commands() {
	local nth struck=1

	for ((nth = 1; struck && nth < 100; nth += (STRIDE + 5) / 6)); do
		lab-ctl fault add node0 command --nth $nth || return
		write "$FUNCTION" $DRIVER/bind
		struck=$(lab-ctl fault list --json | jq '[.faults[].strikes] | add // 1')
		lab-ctl fault del --all && undo_probe || return
	done
	[ "$struck" = 0 ] && [ $nth -gt 3 ]
}

check "aim the fault injectors" aim_at_driver
check "create verbs unwind from each allocation" create_verbs
check "create verbs unwind from a refused command" create_commands
check "the probe unwinds from allocations" probe_allocations
check "the probe unwinds from each refused command" probe_commands
check "the device works afterwards" rebind
check "the driver unloads cleanly" unloads_cleanly
