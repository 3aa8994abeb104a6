#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# clang-tidy, on the adapter, the provider and the other programs that users run.
# lab: none
# background: yes
# timeout: 1200
. tools/testing/lib/lint.sh

choose() {
	grep -E '^(tools|scripts)/.*\.[ch]$' | grep -vE '^tools/testing/|/modules/'
}

# A header is checked through the source file of the same name.
lint() {
	local file sources=("${@/%.h/.c}") status=0

	rm -rf build/lint/tidy && mkdir -p build/lint/tidy || return
	printf '%s\n' "${sources[@]/#/$PWD/}" >build/lint/tidy/wanted
	TIDY_LISTS=$PWD/build/lint/tidy make -s -k -j"$(nproc)" adapter provider check-tool agent \
		O=build/lint/tidy CC="$PWD/scripts/tidy-cc" LAYOUT= || status=1
	TIDY_LISTS=$PWD/build/lint/tidy make -s -k -j"$(nproc)" provider PORTABLE=1 \
		O=build/lint/tidy CC="$PWD/scripts/tidy-cc" LAYOUT= || status=1
	for file; do
		[[ $file = *.h ]] || grep -qxF "$PWD/$file" build/lint/tidy/checked && continue
		echo "$file: nothing that this linter builds compiles it"
		status=1
	done
	return $status
}

plant() {
	echo 'all:' >tools/adapter/Makefile
	echo 'int planted(int x); int planted(int x) { return x > 1 && x > 1; }' >>tools/check/check.c
	echo tools/check/check.c
}

run_linter 'check.c.*misc-redundant-expression' "$@"
