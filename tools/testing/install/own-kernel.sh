#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A kernel developer's lab: their own build, one more package, and an oops in the helpers.
# soak: none
# timeout: 3600
. tools/testing/lib/tap.sh

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
kdir=$(PYTHONPATH=scripts python3 -c 'from labkit import kernels; print(kernels.debug_tree())')
cd "$work" || exit
options=(--nodes 1 --kernel "$kdir" --packages hello --artifacts logs)

build_faulty_module() {
	echo obj-m += faulty.o >Kbuild
	cat >faulty.c <<-END
		#include <linux/module.h>
		#include <rdma/verbena_cm.h>
		static int faulty_init(void) { return verbena_ep_wait_closed(NULL); }
		module_init(faulty_init);
		MODULE_DESCRIPTION("Passes a null pointer");
		MODULE_LICENSE("GPL");
	END
	make -s -C "$kdir" M="$work" KCFLAGS=-I/verbena/include \
		KBUILD_EXTRA_SYMBOLS=/verbena/build/lab/modules-own/modules/Module.symvers
}

check "the lab builds against the kernel" lab build "${options[@]}" || exit
check "so does a consumer" build_faulty_module || exit
check "its oops fails the run" fails lab run "${options[@]}" -- sh -c \
	'{ uname -r; hello; ibv_devinfo; } >seen && modprobe verbena_cm && insmod faulty.ko'
check "the guest ran that kernel" grep -xFf "$kdir/include/config/kernel.release" seen
check "it had the package" grep 'Hello, world' seen
check "and the device" grep PORT_ACTIVE seen
check "the oops was logged" grep -E '\] Oops' logs/node0.log
check "its trace names the line" \
	grep -E 'verbena_ep_wait_closed\+.* (drivers|include|arch|/)[^ ]*\.[ch]:[0-9]+$' logs/node0.trace
check "the adapter's status is kept" grep node0 logs/status.log
