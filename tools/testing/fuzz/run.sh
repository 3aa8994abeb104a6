#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Each fuzzer runs its kept inputs, then a thousand new ones from a fixed seed.
# With an argument it runs for that many seconds instead, from what earlier such runs found.
# lab: none
# background: yes
# timeout: 900
. tools/testing/lib/tap.sh

out=$PWD/build/fuzz
make -s -j"$(nproc)" -C tools/testing/fuzz O="$out" || exit

fuzz() {
	"$out/$1_fuzz" -max_len=1024 -len_control=0 -timeout=120 -artifact_prefix="$out/$1-" \
		"${@:2}" 2>&1 | tee "$out/$1.log"
}

set -o pipefail
status=0
for name in ${FUZZERS:-$(basename -s _fuzz.c tools/testing/fuzz/*_fuzz.c)}; do
	if [ $# = 0 ]; then
		rm -rf "$out/brief"
		options=("$out/brief" -seed=1 -runs=1000)
	else
		options=("$out/corpus/$name" -max_total_time="$1" -print_final_stats=1)
	fi
	mkdir -p "${options[0]}"
	inputs=tools/testing/fuzz/inputs/$name
	check "$name has a corpus" compgen -G "$inputs/*" &&
		check "fuzz $name" fuzz "$name" "${options[@]}" "$inputs" || status=1
done
[ $status = 0 ]
