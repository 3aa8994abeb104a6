#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# verbena explain.
# quick: none
. tools/testing/lib/tap.sh

json_is() {
	verbena explain --json "${@:2}" | jq -e "$1"
}

same_row() {
	local reason

	for reason; do
		[ "$(verbena explain -- "$reason")" = "$(verbena explain "$1")" ] || return
	done
}

refused() {
	fails verbena explain "${@:2}" && prints "$1" verbena explain "${@:2}"
}

as_in_the_manual() {
	verbena explain --reject 8 | diff - <(sed -n '/\$ verbena explain --reject 8/,/^$/s/^    \([^$]\)/\1/p' \
		Documentation/cm.rst)
}

check "8 is as in the manual" as_in_the_manual
check "-111 is from the iWARP table" json_is '.table == "iwarp" and .errno == -111' -111
check "10 may be retried" json_is '.retry and .errno_name == "ESTALE"' 10
check "every reason is listed" json_is '[.[] | select(.table == "ib").reason] == [range(1; 34), 35]'
check "an errno has several spellings" same_row -111 ECONNREFUSED -ECONNREFUSED econnrefused
check "a reason may be hexadecimal" same_row 28 0x1c
check "a number has each of its meanings" json_is \
	'[.table, .also[].table] == ["ib", "status"] and .also[0].name == "RETRY_EXC_ERR"' 12
check "the text has them too" prints "^12: RETRY_EXC_ERR .completion status" verbena explain 12
check "a status has several spellings" same_row RETRY_EXC_ERR IBV_WC_RETRY_EXC_ERR retry-exc-err \
	ib_wc_retry_exc_err "transport retry counter exceeded"
check "a vendor_err is named" json_is '.name == "retry_exceeded"' --vendor-err 0x40
check "a counter is explained" json_is '.cause == "packets sent"' tx_packets
check "two kinds are refused" refused "give one of" --status --reject 8
check "the manual's tables are those of the source" diff Documentation/troubleshooting.rst \
	<(scripts/tabulate-codes verbena Documentation/troubleshooting.rst)
check "a gap is refused" refused "unknown reason" --reject 34
check "a forgotten minus is suggested" refused "did you mean -111" 111
for reason in 0 -0 - "" 8x 99999999999999999999 -2147483648 EFOO; do
	check "'$reason' is refused" refused '^verbena: ' -- "$reason"
done
check "two reasons are refused" refused "one reason" 8 10
