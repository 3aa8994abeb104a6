#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The adapter's tests that need no guest, under ASan and UBSan. Each program prints its own plan.
# quick: none
# timeout: 900
set -u

out=$PWD/build/host
make -s -j"$(nproc)" -C tools/testing/host O="$out" || exit

for source in tools/testing/host/*_test.c; do
	name=$(basename "$source" _test.c)
	"$out/${name}_test" >"$out/$name.log" 2>&1 || echo "not ok - exits cleanly" >>"$out/$name.log"
	grep -q '^1\.\.[1-9]' "$out/$name.log" || echo "not ok - has tests" >>"$out/$name.log"
	sed -E "s/^(ok|not ok)( [0-9]+)? - /\1 - $name: /" "$out/$name.log"
done
