#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# One guest's root drives its adapter with garbage, beside two guests' verified traffic.
# soak: --kernel debug --nodes 3

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

ROUNDS=200

# shellcheck disable=SC2016
misbehave() {
	guest 2 eval '. tools/testing/lib/driver.sh && write 1 /proc/sys/vm/nr_hugepages &&
		unbind && bad-driver "$PCI"' $ROUNDS '&& write "$FUNCTION" $DRIVER/bind'
}

# Counters outlast a reset.
was_refused() {
	status '.ports[2].counters | {command_failed, bad_doorbell, bad_opcode, bad_wqe, key_unknown} |
		., all(. > 0)'
}

is_served_again() {
	guest 2 lab-link && guest 0 rping_serve && guest 2 rping_client
}

check "traffic starts" serve_traffic || exit
check "every bad command is answered" misbehave
check "the garbage reached the adapter's checks" was_refused
check "the others' traffic goes on" traffic_progresses
check "no other device failed" guest all never_failed
check "nor did the engine" status '.restarts == 0'
check "every block was verified" guest 1 disk_stop
check "the bad guest is served once it behaves" is_served_again
