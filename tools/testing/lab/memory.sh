#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A guest with 8 GiB across the PCI hole, a second memory backend, and hot-plugged memory and CPU.
# lab: --nodes 1 --cpus 2 --memory 8G --qemu-arg=-readconfig --qemu-arg=/verbena/tools/testing/lab/memory.cfg
# soak: --kernel debug --nodes 1 --cpus 2 --memory 8G --qemu-arg=-readconfig --qemu-arg=/verbena/tools/testing/lab/memory.cfg
# timeout: 900

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

CLIENT=0
GIB=$((1 << 30))
CPU=/sys/devices/system/cpu/cpu1

# dimm_address ID
dimm_address() {
	lab qmp 0 qom-get "{\"path\": \"/machine/peripheral/$1\", \"property\": \"addr\"}"
}

# online_memory GIBIBYTES: pages that can be pinned must not be in the movable zone.
online_memory() {
	# shellcheck disable=SC2016
	guest 0 retry 60 eval 'for state in $(grep -l offline /sys/devices/system/memory/*/state); do
			echo online_kernel >$state
		done
		[ "$(lsmem -bn -o SIZE,STATE | awk "/online/ { sum += \$1 } END { print sum / 2^30 }")" = '"$1 ]"
}

two_backends() {
	online_memory 9 && guest 0 spanning-mr $((4 * GIB)) "$(dimm_address dimm0)"
}

plug_memory() {
	lab qmp 0 object-add '{"qom-type": "memory-backend-memfd", "id": "ram1", "share": true,
			       "size": '$GIB'}' &&
		lab qmp 0 device_add '{"driver": "pc-dimm", "id": "dimm1", "memdev": "ram1"}' &&
		online_memory 10 &&
		guest 0 spanning-mr $((4 * GIB)) "$(dimm_address dimm0)" "$(dimm_address dimm1)"
}

# A directory as mem-path gives a file that has no name, and share=off is QEMU's default.
unshared_memory() {
	lab qmp 0 object-add '{"qom-type": "memory-backend-file", "id": "ram2",
			       "mem-path": "/dev/shm", "size": '$GIB'}' &&
		lab qmp 0 device_add '{"driver": "pc-dimm", "id": "dimm2", "memdev": "ram2"}' &&
		online_memory 11 && fails guest 0 spanning-mr "$(dimm_address dimm2)" &&
		prints "part of the guest's RAM is not shared.*share=on" verbena status node0
}

# Under emulation Linux takes no CPU that was absent at boot, so one goes first and then returns.
second_cpu() {
	lab qmp 0 query-hotpluggable-cpus | jq -c ".[] | select(.props[\"core-id\"] == 1) | $1"
}

rping_on_cpu() {
	guest 0 rping_serve && guest 0 eval "taskset -pc $1 \$\$ && rping_client"
}

unplug_cpu() {
	guest 0 move_interrupts 1 && lab qmp 0 device_del "$(second_cpu '{id: ."qom-path"}')" &&
		guest 0 retry 30 test ! -e $CPU/online && rping_on_cpu 0
}

plug_cpu() {
	retry 30 prints '^null$' second_cpu '."qom-path"' &&
		lab qmp 0 device_add "$(second_cpu '{driver: .type} + .props')" &&
		guest 0 retry 30 test -e $CPU/online && guest 0 eval "echo 1 >$CPU/online" &&
		guest 0 move_interrupts 1 && rping_on_cpu 1
}

hugetlbfs() {
	guest 0 eval 'echo 1 >/proc/sys/vm/nr_hugepages && hugetlb-dma'
}

check "an MR spans low memory, high memory and a second backend" two_backends
check "traffic starts" serve_traffic
check "the MR spans memory that is plugged in later, too" plug_memory
check "the CPU that takes the interrupts is unplugged" unplug_cpu
check "and plugged in again" plug_cpu
check "the traffic went on" eval "traffic_progresses && guest 0 disk_stop"
check "the DMA map works on hugetlbfs, and survives an empty pool" hugetlbfs
check "DMA to a DIMM that is not shared fails, with the cause" unshared_memory
