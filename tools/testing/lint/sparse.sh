#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# sparse, and the compiler with W=1, on the modules for Debian's own kernel. Linux 7.3 needs a newer
# sparse than Debian has, so other-kernels.sh gives it the compiler alone.
# quick: none
# timeout: 900
. tools/testing/lib/lint.sh

choose() {
	kernel_sources
}

# build_for KERNEL: only our files count, since sparse also complains of the kernel's headers.
build_for() {
	local output

	output=$(make -s -k -j"$(nproc)" modules O="build/lint/$1" W=1 C=2 CF=-D__CHECK_ENDIAN__ \
		KDIR="/lib/modules/$(<"/var/lib/lab/$1")/build" CONFIG_DEBUG_INFO_BTF_MODULES= \
		KCFLAGS=-Werror 2>&1) || { echo "$output"; return 1; }
	# kbuild skips a sparse that is too old for the kernel, with only a remark.
	output=$(grep -E '(warning|error):|^WARNING' <<<"$output" |
		grep -vE '^/(usr/src|cache)/' | sed "s/^/$1: /"; grep 'C=2 specified' <<<"$output")
	echo "$output"
	[ -z "$output" ]
}

lint() {
	build_for lts
}

plant() {
	rm -r drivers kunit samples/* tools/testing/modules
	echo 'obj-m += planted.o' >samples/Makefile
	write_file samples/planted.c '#include <linux/module.h>' '__le32 planted(u32 x);' \
		'__le32 planted(u32 x) { return x; }' 'MODULE_LICENSE("GPL");' 'MODULE_DESCRIPTION("x");'
}

run_linter 'lts: .*planted.c.*incorrect type' "$@"
