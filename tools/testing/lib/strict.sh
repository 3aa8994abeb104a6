# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For guest tests that run the buggy programs of guest/strict/bugs.c.

# shellcheck source=tools/testing/lib/guest.sh
. "${BASH_SOURCE[0]%/*}/guest.sh"

BUGS=${BASH_SOURCE[0]%/*}/../guest/strict/bugs.c

# marked_line FUNCTION WORD: the number of the line in FUNCTION whose comment has WORD, or null.
marked_line() {
	awk -v start="^static void $1[(]" -v mark="/[*] ([a-z]+, )?$2(, [a-z]+)? [*]/" '
		$0 ~ start { inside = 1 }
		inside && $0 ~ mark { line = NR }
		inside && /^}/ { print line ? line : "null"; exit }' "$BUGS"
}

# Moves the adapter's reports to /tmp/reports, so that they do not fail the lab.
take_reports() {
	lab-ctl reports --clear --json >/tmp/reports || [ $? = 3 ]
}

# run_bug PROGRAM FUNCTION: run it, and note its process for `reported`.
run_bug() {
	# shellcheck disable=SC2016
	timeout 100 bash -c 'echo $$ >>"/tmp/pids.$0.$1" && exec "$0" "$1"' "$@" 2>"/tmp/stderr.$1.$2"
}

# reported PROGRAM FUNCTION RUNS: each of that many runs made one report, which has the function's
# rule, its wr_id and its marked lines, and which the program printed too.
reported() {
	local rule=${2%%__*}

	rule=${rule//_/-}
	cat "/tmp/stderr.$1.$2"
	jq -e --slurpfile pids "/tmp/pids.$1.$2" --arg rule "$rule" --arg function "$2" \
		--arg program "${1:0:15}" --argjson runs "$3" \
		--argjson posted "$(marked_line "$2" posted)" --argjson call "$(marked_line "$2" call)" '
		def at($line): .line == $line and ($line == null or
			(.function == $function and (.file | endswith("bugs.c"))));
		[.ports[].strict.reports[] | select(.pid | IN($pids[]))] |
		length == $runs and (map(.pid) | unique | length) == $runs and all(.[];
			.rule == $rule and .process == $program and (.posted | at($posted)) and
			(.call | at($call)) and ($posted == null or (.wr_id == 42 and .qpn > 1)))' \
		/tmp/reports && grep -q "^verbena: $rule: " "/tmp/stderr.$1.$2" && rm "/tmp/pids.$1.$2"
}
