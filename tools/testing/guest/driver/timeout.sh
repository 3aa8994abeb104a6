#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Without bus mastering the adapter looks healthy but answers no command.
# soak: --kernel debug
. tools/testing/lib/driver.sh

times_out() {
	dmesg -C && setpci -s "$FUNCTION" COMMAND=0:4 && fails verbs_case atomics &&
		retry 60 prints 'recovered as' dmesg && prints 'a command timed out' dmesg &&
		retry 60 is_active
}

check "a command that times out resets the adapter" on 1 times_out
check "the device works again" rping_pair
check "the cases unload" on 1 rmmod verbena_verbs_cases
