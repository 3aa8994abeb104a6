# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Results and waiting, for tests on the host and in guests.

# check NAME COMMAND...: one result. COMMAND runs in this shell, and its output is shown on failure.
check() {
	local check_name=$1 check_log check_status=0 check_notes=

	shift
	check_log=${TMPDIR:-/tmp}/check.$BASHPID.$RANDOM
	"$@" >"$check_log" 2>&1 || check_status=$?
	if [ $check_status = 0 ]; then
		echo "ok - $check_name"
	else
		sed 's/^/# /' "$check_log"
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

# note TEXT: within a check, something to show even if it passes.
note() {
	check_notes+="# ${1//$'\n'/; }"$'\n'
}

# timed WHAT COMMAND...: note how long COMMAND takes. No test may fail on that.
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

# fails COMMAND...: succeed if COMMAND does not.
fails() {
	! "$@"
}

# prints REGEX COMMAND...: succeed if a line of COMMAND's output matches, whatever its status.
prints() {
	local output

	output=$("${@:2}" 2>&1) || true
	echo "$output"
	grep -qE -- "$1" <<<"$output"
}
