#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A checkout's first run, from an empty cache: as root under Docker's restrictions, and as an
# ordinary user. Ctrl-C interrupts each once.
# soak: none
# timeout: 3600
. tools/testing/lib/machines.sh

top=$(mktemp -d /tmp/first-run.XXXXXX)
trap 'rm -rf --one-file-system "$top"' EXIT
chmod 755 "$top"
settings=(VERBENA_CACHE="$top/home/cache" VERBENA_LABS="$top/home/labs" HOME="$top/home")
as_root_in_docker=("$LIKE_DOCKER" 0 / env "${settings[@]}")
as_user=(setpriv --reuid=1234 --regid=1234 --clear-groups
	env -i PATH=/usr/bin "${settings[@]}")

# check_out OWNER
check_out() {
	cd /verbena && rm -rf --one-file-system "${top:?}/home" && mkdir -p "$top/home/tree" &&
		tar -c --exclude=./build --exclude=.git . | tar -x -C "$top/home/tree" &&
		chown -R "$1:$1" "$top/home" && cd "$top/home/tree" || return
}

is_unpacking() {
	grep -qs 'status unpacked gcc' "$top/home/cache/root/var/log/dpkg.log"
}

# interrupted RUNNER...
interrupted() {
	local job status=0

	set -m
	"$@" scripts/lab build &
	job=$!
	set +m
	retry 900 is_unpacking || return
	kill -INT -- -$job
	wait $job || status=$?
	[ $status = 130 ] && [ ! -s "$top/home/cache/root/var/lib/lab/packages" ] &&
		flock -w 10 "$top/home/cache/root.lock" true
}

fits() {
	local size

	size=$(du -sB1 "$top/home" | cut -f1) && note "$((size / 1000000)) MB" &&
		[ "$size" -le 1500000000 ]
}

# first_run WHO OWNER RUNNER...
first_run() {
	check "$1: a checkout" check_out "$2" || return
	check "$1: Ctrl-C stops the installation and fails" interrupted "${@:3}"
	check "$1: the demo then runs" exits 0 'MiB WRITE bandwidth' "${@:3}" make demo
	check "$1: it all takes at most 1.5 GB" fits
	check "$1: no linter came with it" lacks '^(clang|shellcheck|sparse)$' ls ../cache/root/usr/bin
}

first_run "root in Docker" 0 "${as_root_in_docker[@]}"
first_run "an ordinary user" 1234 "${as_user[@]}"
