# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Shared by the scripts that fill the cache.

die() {
	echo "lab: $*" >&2
	exit 1
}

# step TITLE COMMAND...: announce COMMAND, and show its output only if it fails.
step() {
	local title=$1 log status

	shift
	echo "lab: $title" >&2
	log=$(mktemp)
	# Not part of a condition, which would switch off errexit within COMMAND.
	set +e
	(set -e; "$@") >"$log" 2>&1 </dev/null
	status=$?
	set -e
	[ $status = 0 ] || tail -n 40 "$log" >&2
	rm "$log"
	[ $status = 0 ] || die "failed: $title"
}

# lock FILE: hold FILE until this shell exits. Checkouts share one cache.
lock() {
	local fd

	exec {fd}>"$1"
	flock -n $fd && return
	echo "lab: waiting for another process to release $1" >&2
	flock $fd
}

# digest: a short hash of standard input.
digest() {
	sha256sum | cut -c1-16
}
