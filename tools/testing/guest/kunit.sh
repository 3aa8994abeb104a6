#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Every KUnit suite in kunit/, with one result for each case.
# lab: --kernel debug --nodes 1 --device none

status=0
for source in kunit/*.c; do
	module=$(basename "$source" .c)
	modprobe "$module" || status=1
	for results in /sys/kernel/debug/kunit/*/results; do
		suite=$(basename "${results%/*}")
		grep -q '^not ok' "$results" && sed 's/^/# /' "$results" && status=1
		sed -nE "s/^    ((not )?ok) [0-9]+ /\1 - $suite: /p" "$results"
	done
	rmmod "$module" || status=1
done
exit $status
