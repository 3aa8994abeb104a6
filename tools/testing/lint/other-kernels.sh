#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The compiler with W=1, on the modules for the kernels that sparse.sh leaves out.
# lab: none
# background: yes
# timeout: 900
. tools/testing/lib/lint.sh

choose() {
	kernel_sources
}

lint() {
	local status=0

	builds_cleanly 6.1 W=1 || status=1
	builds_cleanly 7.2 W=1 && return $status
}

plant() {
	plant_module 'int planted(void) { return 0; }'
}

run_linter '6.1: .*planted.c.*no previous prototype
7.2: .*planted.c.*no previous prototype' "$@"
