#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel-doc comments of the kernel half.
# quick: none
# timeout: 900
. tools/testing/lib/lint.sh

choose() {
	kernel_sources
}

lint() {
	local linux

	linux=$(linux_source) && silent "$linux/tools/docs/kernel-doc" -none -Wall "$@"
}

plant() {
	write_file samples/planted.c '/**' ' * planted() - do nothing' ' */' 'void planted(int unnamed);'
}

run_linter 'planted.c.*unnamed' "$@"
