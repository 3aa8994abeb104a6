#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The compiler with W=1, on the modules for the kernels that sparse.sh leaves out.
# lab: none
# timeout: 900
. tools/testing/lib/lint.sh

choose() {
	kernel_sources
}

# build_for SERIES: only our files count, since the compiler also warns of the kernel's headers.
build_for() {
	local kdir output

	kdir=$(PYTHONPATH=scripts python3 -c "from labkit import kernels
print(kernels.debian('$1').kdir)") || return
	output=$(make -s -k -j"$(nproc)" modules O="build/lint/$1" W=1 KDIR="$kdir" \
		CONFIG_DEBUG_INFO_BTF_MODULES= 2>&1) || { echo "$output"; return 1; }
	[ -z "$(grep -E '(warning|error):|^WARNING' <<<"$output" |
		grep -vE '^/(usr/src|cache)/|the compiler differs' | sed "s/^/$1: /" |
		tee -a /dev/stderr)" ]
}

lint() {
	local status=0

	build_for 6.1 || status=1
	build_for 7.2 || status=1
	build_for latest && return $status
}

plant() {
	rm -r drivers kunit samples/* tools/testing/modules
	echo 'obj-m += planted.o' >samples/Makefile
	write_file samples/planted.c '#include <linux/module.h>' 'int planted(void) { return 0; }' \
		'MODULE_LICENSE("GPL");' 'MODULE_DESCRIPTION("x");'
}

run_linter '6.1: .*planted.c.*no previous prototype' "$@"
