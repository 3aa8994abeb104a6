#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Node 1 has little memory, and both its writeback and its swap go through its link.
# lab: --device verbena,local --append 1:mem=256M
# soak: --device verbena,local --append 1:mem=256M --kernel {6.1,latest}
# timeout: 400
# boot: own
. tools/testing/lib/local.sh

make_file_system() {
	nvmeof_connect node0 --keep-alive-tmo=120 && mkfs.ext4 -q "$NVME_DISK" &&
		mount "$NVME_DISK" /mnt && fallocate -l 128M /mnt/swap && chmod 600 /mnt/swap &&
		mkswap -q /mnt/swap && swapon /mnt/swap
}

# A file on tmpfs takes all the memory that is left and more, so it can only be swapped out.
fill_memory() {
	local mib

	mib=$(awk '/MemAvailable/ { print int($2 / 1024) + 16 }' /proc/meminfo)
	mount -o remount,size=1G /dev/shm && seq -f %063g 16384 >/tmp/block &&
		repeat "$mib" >/dev/shm/ballast
}

# repeat COUNT: that many copies of the block.
repeat() {
	yes /tmp/block | head -n "$1" | xargs cat
}

fill_file_system() {
	exits 123 'No space left' eval 'repeat 1024 >/mnt/fill' && sync /mnt/fill
}

reads_back() {
	local size

	size=$(stat -c %s "$1") && [ "$size" -gt $((64 << 20)) ] &&
		cmp -n "$size" "$1" <(repeat $(((size >> 20) + 1)) 2>/dev/null)
}

# New QPs and MRs take memory in the engine too.
connects_meanwhile() {
	local writer

	repeat 32 >/dev/shm/more &
	writer=$!
	rping_to "$(address node1)" && wait $writer
}

has_swapped() {
	awk '/^pswp/ { print; if ($2 < 1000) exit 1 }' /proc/vmstat
}

never_stalled() {
	service '.restarts == 0' && lacks 'failing all queues|I/O error|Out of memory' dmesg
}

is_locked() {
	prints '^VmLck:\s+[1-9]' cat "/proc/$(service ".$1_pid")/status"
}

[ "$NODE" != 0 ] || modprobe brd rd_nr=1 rd_size=$((320 << 10))
check "the service's memory is locked" on 1 eval 'is_locked keeper && is_locked engine'
check "export a disk" on 0 nvmeof_export
check "a file system and a swap file on it" on 1 make_file_system || exit
check "memory is overcommitted" on 1 fill_memory
check "processes connect while it swaps" on 1 connects_meanwhile
check "the file system fills up" on 1 fill_file_system
check "the file reads back" on 1 reads_back /mnt/fill
check "so does the memory" on 1 reads_back /dev/shm/ballast
check "pages were swapped out and in" on 1 has_swapped
check "the engine never stalled, and nothing was killed" on 1 never_stalled
