#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A driver of another device ABI refuses the adapter, and says what to upgrade.
# soak: --nodes 1 --no-link
. tools/testing/lib/tap.sh

copy=build/abi-mismatch

build_newer_driver() {
	rm -rf $copy && mkdir -p $copy && cp -r --parents Kbuild include drivers/infiniband/hw $copy &&
		sed -i 's/\(define VERBENA_HW_VERSION\s*\).*/\1999/' $copy/include/rdma/verbena_hw.h &&
		make -s -j"$(nproc)" -C "/lib/modules/$(cat /var/lib/lab/lts)/build" M="$PWD/$copy" \
			CONFIG_DEBUG_INFO_BTF_MODULES= modules
}

refuses() {
	lab exec 0 -- modprobe ib_uverbs &&
		lab exec 0 -- insmod $copy/drivers/infiniband/hw/verbena/verbena.ko &&
		prints "device ABI [0-9]+ and this driver 999: upgrade the host's verbena" \
			lab exec 0 -- dmesg &&
		lab exec 0 -- test ! -e /sys/class/infiniband/verbena0
}

check "build a newer driver" build_newer_driver
check "it refuses the adapter with one clear line" refuses
rm -rf $copy
