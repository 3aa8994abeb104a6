#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Behind a strict IOMMU, the adapter reaches only what is mapped at that moment.
# lab: --kernel debug --iommu
# soak: --iommu --memory 2G --env MR_SIZE=1073741824
# timeout: 900
. tools/testing/lib/driver.sh

verify() {
	nvmeof_connect && fio_verify "$NVME_DISK" --size=2M && nvmeof_disconnect
}

large_region() {
	local size=${MR_SIZE:-8388608} command

	# perftest registers twice the message's size.
	command="ib_write_bw -F -d $RDMA_DEV -x $RDMA_GID_INDEX -s $((size / 2)) -n 5 -t 1"
	write never /sys/kernel/mm/transparent_hugepage/enabled &&
		PAIR_TIMEOUT=600 over_rdma "$size" pair "$command" "$command node0"
}

use_after_unmap() {
	verbs_case use_after_unmap && [ "$(counter dma_fault)" = 1 ] &&
		prints 'not mapped for DMA' lab-ctl status
}

check "the device is translated strictly" prints '^DMA$' cat "$PCI/iommu_group/type"
check "rping" rping_pair
check "a region of many small pages" large_region
check "export a disk" on 0 nvmeof_export
check "fio verifies" on 1 verify
check "stop exporting" on 0 nvmeof_unexport
check "no access faulted" test "$(counter dma_fault)" = 0
check "sending from unmapped memory fails, and is reported" on 0 use_after_unmap
check "the driver unloads and loads" eval "rmmod verbena && lab-link"
