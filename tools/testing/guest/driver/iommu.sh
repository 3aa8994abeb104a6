#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Behind a strict IOMMU, the adapter reaches only what is mapped at that moment.
# lab: --kernel debug --iommu
# QEMU holds the vCPU while it passes on a region's pages, one by one, which RCU takes for a stall.
# soak: --iommu --memory 2G --env MR_MIB=1024 --append rcupdate.rcu_cpu_stall_timeout=300
# timeout: 900
. tools/testing/lib/driver.sh

verify() {
	nvmeof_connect && fio_verify "$NVME_DISK" --size=2M && nvmeof_disconnect
}

use_after_unmap() {
	verbs_case use_after_unmap && [ "$(counter dma_fault)" = 1 ] &&
		prints 'not mapped for DMA' lab-ctl status
}

check "the device is translated strictly" prints '^DMA$' cat "$PCI/iommu_group/type"
check "the model verifies" pair verbs-model "verbs-model -m 2 node0"
check "a region of many small pages" on 0 noted 'registered in.* ms' scattered-mr "${MR_MIB:-8}"
check "export a disk" on 0 nvmeof_export
check "fio verifies" on 1 verify
check "stop exporting" on 0 nvmeof_unexport
check "no access faulted" test "$(counter dma_fault)" = 0
check "sending from unmapped memory fails, and is reported" on 0 use_after_unmap
check "the driver unloads and loads" eval "rmmod verbena && lab-link"
