#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel half inside a Linux source tree: built in under kunit.py, and then as modules.
# soak: none
# timeout: 3600
. tools/testing/lib/tap.sh

place=$PWD/scripts/place-in-kernel
source=$(PYTHONPATH=scripts python3 -c 'from labkit import kernels; print(kernels.source())')
# A fixed path, so that ccache serves the next run.
work=/cache/in-tree
rm -rf $work
trap 'rm -rf $work' EXIT
export KBUILD_BUILD_TIMESTAMP=@0

# Hard links spare a copy of the tree. The files that get appended to must not be shared.
copy_source() {
	local file

	cp -al "$source" $work || return
	for file in drivers/infiniband{,/hw}/Makefile samples/Makefile; do
		cp --remove-destination "$source/$file" "$work/$file" || return
	done
}

placed_twice() {
	local once edited=(drivers/infiniband/{Kconfig,Makefile,hw/Makefile} samples/{Kconfig,Makefile})

	"$place" . && once=$(cat "${edited[@]}") && "$place" . && [ "$(cat "${edited[@]}")" = "$once" ]
}

run_kunit() {
	# kunit.py prefers KVM even where guests die in it. This mount is seen only in the lab's root.
	if [ -e /dev/kvm ] && ! grep -qwE 'vmx|svm' /proc/cpuinfo; then
		mount --bind /dev/null /dev/kvm || return
	fi
	tools/testing/kunit/kunit.py run --arch=x86_64 --timeout=600 \
		--kunitconfig=drivers/infiniband/verbena-tests | tee kunit.log &&
		grep -q 'PASSED.* verbena_cm_ep' kunit.log && fails grep -q FAILED kunit.log
}

# Built in, all symbols were resolved, so vmlinux is not built again for modpost.
as_modules() {
	scripts/config --file .kunit/.config -e MODULES -e SAMPLES -m INFINIBAND_VERBENA \
		-m INFINIBAND_VERBENA_CM -m INFINIBAND_VERBENA_KUNIT_TEST -m SAMPLE_VERBENA &&
		make -s O=.kunit olddefconfig && rm .kunit/vmlinux.o &&
		make -s -j"$(nproc)" O=.kunit KBUILD_MODPOST_WARN=1 samples/verbena/verbena_pingpong.ko \
			drivers/infiniband/{hw/verbena/verbena,cm/verbena_cm}.ko
}

copy_source && cd $work || exit
check "placing it twice adds each line once" placed_twice || exit
check "nothing in it is for older kernels" fails grep -rE 'HAVE_|compat[./]' \
	drivers/infiniband/{hw/verbena,cm,verbena-tests} samples/verbena include/rdma/verbena*
check "built in, kunit.py runs its suites" run_kunit
grep "Testing complete" kunit.log | sed 's/^/# /'
check "it builds as modules" as_modules
