#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# clang-tidy, on the tests.
# lab: none
# background: yes
# timeout: 1200
. tools/testing/lib/lint.sh

choose() {
	grep '^tools/testing/.*\.c$' | grep -vE '^tools/testing/(modules|kunit)/'
}

# Without the path analysis, which assumes that every failed assertion returns.
lint() {
	local flags

	read -ra flags < <(pkgconf --cflags json-c mpi-c)
	printf '%s\n' "$@" | xargs -P "$(nproc)" -I{} \
		clang-tidy --quiet --checks='-clang-analyzer-*' --header-filter=tools/testing {} -- \
		-std=gnu11 -D_GNU_SOURCE -w -Itools/include -Iinclude{,/uapi} -Itools/adapter \
		-Itools/testing/{host,guest/verbs} "${flags[@]}" 2>&1 | sed '/warnings\? generated/d'
}

plant() {
	write_file tools/testing/host/planted.c 'int planted(int x) { return x > 1 && x > 1; }'
}

run_linter 'planted.c.*misc-redundant-expression' "$@"
