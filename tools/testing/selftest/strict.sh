#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A report of strict mode fails the lab's run, unless it is suppressed.
# lab: none
. tools/testing/lib/lab.sh

# As users type it: with a byte order mark, other letter case, blanks, comments and CRLF.
printf '\xef\xbb\xbf# known\r\nlost-wakeup\r\n MTU_Mismatch \r\n\r\nmr-in-use : mr_in_use() # old\r\n' >known

# The program itself exits with 0 each time.
bugs_fail_the_run() {
	# shellcheck disable=SC2016
	exits 1 '^lab: strict: 1 report, 3 suppressed, with --seed 7$' \
		lab run --strict --nodes 1 --seed 7 --suppressions known --json reports.json --timeout 120 \
		-- sh -c 'for bug; do strict-bugs "$bug"; done' - mtu_mismatch mr_in_use mr_in_use__receive \
		lost_wakeup
}

check "a report fails the run" bugs_fail_the_run
check "--json has the seed, and the report that no suppression matched" jq -e '.seed == 7 and
	[.reports[] | [.port, .rule, .call.function]] == [["node0", "mr-in-use", "mr_in_use__receive"]]' \
	reports.json
check "--seed needs --strict" exits 1 'go only with --strict' lab run --seed 1 -- true
check "--strict needs Verbena" exits 1 'needs --device verbena' lab run --strict --device rxe -- true
check "an unknown rule is refused" exits 2 'there is no rule "typo"' \
	verbena serve --port "$top/a.sock,strict=on,suppress=typo"
check "so is a seed without strict" exits 2 'go only with strict=on' \
	verbena serve --port "$top/a.sock,seed=1"
