#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# With bounce buffers forced, kernel consumers work and user memory is refused.
# Only the initiator bounces: nvmet-rdma maps its data before it fills it, and never syncs.
# lab: --kernel debug --append 1:swiotlb=force
# soak: --append 1:swiotlb=force
. tools/testing/lib/driver.sh

verify() {
	nvmeof_connect && fio_verify "$NVME_DISK" --size=4M && nvmeof_disconnect
}

bounces() {
	[ "$(cat /sys/kernel/debug/swiotlb/io_tlb_used)" -gt 0 ]
}

check "mappings bounce" on 1 bounces
check "Ethernet works" ping -c 2 -i 0.02 -W 20 -s 8000 "node$((1 - NODE))"
check "export a disk" on 0 nvmeof_export
check "fio verifies" on 1 verify
check "stop exporting" on 0 nvmeof_unexport
check "on-demand paging is not advertised" on 1 lacks ODP_SUPPORT ibv_devinfo -v
check "user memory is refused" on 1 prints "Couldn't register MR" \
	timeout 60 ibv_rc_pingpong -g 0
