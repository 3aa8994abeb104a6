#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Every KUnit suite, on Debian's kernel. That has no KUnit, so the kernel's own lib/kunit is built
# as a module, with the headers in kunit-shim. guest/kunit runs the suites under the sanitizers.
# quick: --kernel latest --nodes 1 --device none
# timeout: 900
. tools/testing/lib/tap.sh

out=/verbena/build/kunit
kbuild=(-s -j"$(nproc)" CONFIG_DEBUG_INFO_BTF_MODULES=
	NOSTDINC_FLAGS="-nostdinc -I$out/include -I/verbena/tools/testing/lab/kunit-shim")
kdir=/lib/modules/$(lab exec 0 -- uname -r)/build

build_kunit() {
	local linux

	linux=$(PYTHONPATH=scripts python3 -c 'from labkit import kernels; print(kernels.source())') &&
		mkdir -p $out/lib && cp "$linux"/lib/kunit/*.[ch] $out/lib || return
	# This kernel's tasks and modules have no fields for KUnit. Its tests run one at a time, so a
	# variable does for the task's, and the two functions that read the module's are emptied.
	sed -i -E -e 's/current->kunit_test/running_test/' -e '1i struct kunit *running_test;' \
		-e '/^static void kunit_module_(init|exit)\(/,/^}/{/^(static|[{}])/!d}' $out/lib/test.c
	sed 's/current->kunit_test/NULL/; s/^#define _KUNIT_TEST_BUG_H/&\nstruct kunit;/' \
		"$linux/include/kunit/test-bug.h" | install -D /dev/stdin $out/include/kunit/test-bug.h
	cat >$out/lib/Kbuild <<-'EOF'
		obj-m := kunit.o
		kunit-y := assert.o attributes.o bug.o debugfs.o device.o executor.o hooks.o resource.o \
			static_stub.o string-stream.o test.o try-catch.o
		ccflags-y := -include kunit/visibility.h -DCONFIG_KUNIT_DEBUGFS -DCONFIG_KUNIT_DEFAULT_ENABLED \
			-DCONFIG_KUNIT_DEFAULT_TIMEOUT=300 -DCONFIG_KUNIT_DEFAULT_FILTER='""' \
			-DCONFIG_KUNIT_DEFAULT_FILTER_GLOB='""' -DCONFIG_KUNIT_DEFAULT_FILTER_ACTION='""'
	EOF
	make "${kbuild[@]}" -C "$kdir" M=$out/lib modules
}

# The driver is built again, because it exports more when KUnit is on.
build_suites() {
	make "${kbuild[@]}" -C /verbena modules O=$out KDIR="$kdir" \
		CONFIG_INFINIBAND_VERBENA_KUNIT_TEST=m KBUILD_EXTRA_SYMBOLS=$out/lib/Module.symvers &&
		rm -rf $out/ko && mkdir $out/ko &&
		find $out/{lib,modules} -name '*.ko' -execdir strip -g -o $out/ko/{} {} \;
}

check "KUnit builds as a module" build_kunit || exit
check "the suites build" build_suites || exit
check "the modules load" lab exec 0 -- sh -ec 'modprobe -a ib_uverbs rdma_cm; cd build/kunit/ko
	insmod kunit.ko; insmod verbena.ko; insmod verbena_cm.ko' || exit
# shellcheck disable=SC2016
lab exec 0 -- bash -c '. tools/testing/lib/kunit.sh
	load() { insmod "build/kunit/ko/$1.ko"; }
	run_kunit_modules load'
