#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The adapter's tests that need no guest, under ASan and UBSan.
# lab: none
set -u

out=$PWD/build/host
make -s -j"$(nproc)" -C tools/testing/host O="$out" || exit

status=0
for source in tools/testing/host/*_test.c; do
	name=$(basename "$source" _test.c)
	"$out/${name}_test" 2>&1 | sed -E "s/^(ok|not ok) [0-9]+ - /\1 - $name: /"
	if [ "${PIPESTATUS[0]}" != 0 ]; then
		echo "not ok - $name exits cleanly"
		status=1
	fi
done
exit $status
