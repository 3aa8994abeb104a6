#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A guest whose RAM is on hugetlbfs. The host must have the pages: sysctl vm.nr_hugepages=256
# soak: none

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

PAGES=256
CLIENT=0

free_pages() {
	cat /sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages
}

boot() {
	local size=$((2 * PAGES))M

	lab up --kernel debug --nodes 1 --memory $size --qemu-arg=-machine \
		--qemu-arg=memory-backend=huge --qemu-arg=-object \
		--qemu-arg=memory-backend-memfd,id=huge,size=$size,share=on,hugetlb=on,hugetlbsize=2M
}

engine_has_huge_pages() {
	prints '^HugetlbPages:\s*[1-9]' cat "/proc/$(status .engine_pid)/status"
}

new_engine() {
	verbena restart && guest 0 recovered 1 && start_model && disk_progresses
}

if [ "$(free_pages)" -lt $PAGES ]; then
	skip "RAM on hugetlbfs" "the host has no $PAGES free huge pages"
	plan
	exit
fi
check "the guest boots" boot || exit
check "traffic verifies" serve_traffic
check "the adapter reaches it through huge pages" engine_has_huge_pages
check "so does the next engine" new_engine
check "the kernel logged no report" lab down
