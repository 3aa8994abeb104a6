# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Results and waiting, for tests on the host and in guests.

# check NAME COMMAND...: one result. COMMAND runs in this shell, and its output is shown on failure.
check() {
	local check_name=$1 check_log check_status=0

	shift
	check_log=${TMPDIR:-/tmp}/check.$BASHPID.$RANDOM
	"$@" >"$check_log" 2>&1 || check_status=$?
	if [ $check_status = 0 ]; then
		echo "ok - $check_name"
	else
		sed 's/^/# /' "$check_log"
		echo "not ok - $check_name"
	fi
	rm "$check_log"
	after_check
	return $check_status
}

after_check() {
	:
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
