#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel's checkpatch.pl, on the kernel half.
# quick: none
# timeout: 900
. tools/testing/lib/lint.sh

# checkpatch cannot read lists that are macros.
misread='(_trace\.h|_counters\.[ch]):.*:(COMPLEX_MACRO|MACRO_ARG_[A-Z]+|TRAILING_SEMICOLON):'
# The macros for older kernels stand in for functions, and rewrite parameter lists.
misread+='|^include/compat/.*:(COMPLEX_MACRO|MACRO_[A-Z_]+|PREFER_ETHTOOL_PUTS):'

choose() {
	kernel_sources
}

lint() {
	local linux output

	linux=$(linux_source) || return
	# If it saw our repository, it would take it for the kernel's and look for licences in it.
	output=$(GIT_DIR=none xargs -n 4 -P "$(nproc)" "$linux/scripts/checkpatch.pl" --root="$linux" \
		--strict --terse --no-summary --show-types --file <<<"$*" 2>&1)
	fails grep -vE "^$|$misread" <<<"$output"
}

plant() {
	write_file samples/planted.c '// SPDX-License-Identifier: GPL-2.0' 'int planted=1;'
}

run_linter 'planted.c:2: .*SPACING' "$@"
