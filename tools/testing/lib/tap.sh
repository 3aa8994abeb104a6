# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Results and waiting, for tests on the host and in guests.

# These are files, so that what happens in a subshell or a pipeline counts too. The first has a
# line for each result, and the second a line for each command that could not do its job.
: "${tap_results:=${TMPDIR:-/tmp}/tap.$$.$EPOCHREALTIME.results}"
tap_broken=${tap_results%.*}.broken

# A missing tool has a status that `!` would turn into success, so it fails the check directly.
command_not_found_handle() {
	echo "$1: command not found" | tee -a "$tap_broken" >&2
	return 127
}

# must_have_run STATUS COMMAND...: fail the current check if STATUS shows that COMMAND was missing
# or crashed (SIGABRT, SIGSEGV), or that grep could not read its input.
must_have_run() {
	case $1:$2 in
	126:* | 127:* | 134:* | 139:* | 2:grep)
		echo "${*:2}: ended with status $1, so it has shown nothing" >>"$tap_broken"
		return 1
		;;
	esac
}

# Prints and forgets what the two functions above have recorded. Fails if there was anything.
report_broken_commands() {
	[ -e "$tap_broken" ] || return 0
	sort -u "$tap_broken"
	rm "$tap_broken"
	return 1
}

# check NAME COMMAND...: one result. COMMAND runs in this shell, and its output is shown on failure.
check() {
	local check_name=$1 check_log check_status=0 check_notes=

	shift
	check_log=${TMPDIR:-/tmp}/check.$BASHPID.$RANDOM
	"$@" >"$check_log" 2>&1 || check_status=$?
	report_broken_commands >>"$check_log" || check_status=127
	echo >>"$tap_results"
	if [ $check_status = 0 ]; then
		echo "ok - $check_name"
	else
		# Unlike sed, awk ends the last line, which would otherwise swallow the result.
		awk '{ print "# " $0 }' "$check_log"
		echo "not ok - $check_name"
	fi
	echo -n "$check_notes"
	rm "$check_log"
	after_check
	return $check_status
}

after_check() {
	:
}

# skip NAME REASON: a result that counts as neither passed nor failed.
skip() {
	echo >>"$tap_results"
	echo "ok - $1 # SKIP $2"
}

# plan: print how many results there were. The runner calls this when a test reaches its last line.
plan() {
	local broken

	broken=$(report_broken_commands) || echo "Bail out! $broken"
	: >>"$tap_results"
	echo "1..$(wc -l <"$tap_results")"
	rm "$tap_results"
}

# note TEXT: within a check, something to show even if it passes.
note() {
	check_notes+="# ${1//$'\n'/; }"$'\n'
}

# timed WHAT COMMAND...: note how long COMMAND takes. A test must never fail because of the time.
timed() {
	local timed_start=${EPOCHREALTIME/[.,]/}

	"${@:2}" && note "$1 took $(((${EPOCHREALTIME/[.,]/} - timed_start) / 1000)) ms"
}

# noted REGEX COMMAND...: COMMAND must succeed and print a match, which becomes a note.
noted() {
	local noted_output noted_status=0

	noted_output=$("${@:2}") || noted_status=$?
	echo "$noted_output"
	[ $noted_status = 0 ] && [[ $noted_output =~ $1 ]] && note "${BASH_REMATCH[0]}"
}

# retry SECONDS COMMAND...: until COMMAND succeeds.
retry() {
	local retry_until=$((SECONDS + $1))

	shift
	until "$@"; do
		if [ $SECONDS -ge $retry_until ]; then
			echo "gave up waiting for: $*" >&2
			return 1
		fi
		sleep 0.1
	done
}

# fails COMMAND...: COMMAND must run and report a failure. Use this in place of `!`.
fails() {
	local fails_status=0

	"$@" || fails_status=$?
	must_have_run $fails_status "$@" && [ $fails_status != 0 ]
}

# prints REGEX COMMAND...: a line of COMMAND's output must match. COMMAND may fail.
prints() {
	local output prints_status=0

	output=$("${@:2}" 2>&1) || prints_status=$?
	echo "$output"
	must_have_run $prints_status "${@:2}" && grep -qE -- "$1" <<<"$output"
}

# lacks REGEX COMMAND...: COMMAND must succeed, and no line of its output may match.
lacks() {
	local output

	output=$("${@:2}") && fails grep -E -- "$1" <<<"$output"
}

# exits STATUS REGEX COMMAND...: COMMAND must end with STATUS, and a line of its output must match.
exits() {
	local output exits_status=0

	output=$("${@:3}" 2>&1) || exits_status=$?
	echo "$output"
	echo "exit status $exits_status"
	[ $exits_status = "$1" ] && grep -qE -- "$2" <<<"$output"
}
