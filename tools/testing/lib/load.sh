# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Traffic that goes on in the guests while a test on the host does things to them. Node 0 serves,
# and node 1 is the client. The host calls these through `guest` in lib/host.sh.

# shellcheck source=tools/testing/lib/nvmeof.sh
. "${BASH_SOURCE[0]%/*}/nvmeof.sh"

detach() {
	("${@:2}"; echo "exit status $?") </dev/null >"$1" 2>&1 &
}

# A listener on a device's own address would go when the device does.
disk_serve() {
	ram_disk && "$RECIPES/nvmeof-target.sh" /dev/ram0 0.0.0.0
}

disk_loop() {
	until [ -e /run/disk.stop ]; do
		fio_verify "$NVME_DISK" --size=2M --loops=2 >/run/disk.fio || return
		echo round
	done
}

disk_start() {
	rm -f /run/disk.stop
	nvmeof_connect node0 --reconnect-delay=1 --ctrl-loss-tmo=-1 --keep-alive-tmo=60 &&
		detach /run/disk.log disk_loop
}

disk_has_logged() {
	[ "$(wc -l </run/disk.log)" -gt "$1" ] || grep exit /run/disk.log
}

# The round of verified I/O that is under way ends well.
disk_progresses() {
	retry 120 disk_has_logged "$(wc -l </run/disk.log)" && ! grep exit /run/disk.log
}

disk_stop() {
	touch /run/disk.stop
	retry 120 grep exit /run/disk.log && grep -x 'exit status 0' /run/disk.log && nvmeof_disconnect
}

# serve LOG COMMAND...: start a server, and wait until it listens.
serve() {
	local before

	before=$(count_listeners)
	detach "$@"
	retry 60 listening_or_gone "$before" $!
}

# reads [SERVER]: a process that does one RDMA READ after another, or the server for it.
reads() {
	local command=(nice ib_read_bw -F -e -x "$RDMA_GID_INDEX" -t 1 -Q 1 -n 100000000 "$@")

	if [ $# = 0 ]; then
		serve /run/reads.log "${command[@]}"
	else
		detach /run/reads.log "${command[@]}"
	fi
}

# reads_fail STATUS: that process ends, on a completion with this status.
reads_fail() {
	retry 60 grep -q 'exit status' /run/reads.log && prints "Failed status $1:" cat /run/reads.log
}

rping_serve() {
	serve /run/rping.log rping -s -V -C 5 -S 60000
}

rping_client() {
	timeout 60 rping -c -V -C 5 -S 60000 -a "$(address node0)"
}

identity() {
	cat /sys/class/infiniband/*/node_guid "/sys/class/net/$RDMA_NETDEV"/{ifindex,address}
	ip -br address show "$RDMA_NETDEV" scope global | cut -d' ' -f2- | tr -s ' '
}

# recovered COUNT: the driver has reset the device that often, and it has its address again.
recovered() {
	[ "$(dmesg | grep -c 'recovered as')" = "$1" ] &&
		grep -q ACTIVE /sys/class/infiniband/*/ports/1/state &&
		grep -qs ffff:c0a8 /sys/class/infiniband/*/ports/1/gids/?
}

# Says how long the last reset took, by the guest's clock.
recovery_time() {
	dmesg | tr -d '[]' | awk '/failing all queues/ { start = $1 } /recovered as/ { end = $1 }
		END { print "the driver recovered in " end - start " s" }'
}

# move_interrupts CPU
move_interrupts() {
	local irq

	for irq in "/sys/class/infiniband/$RDMA_DEV"/device/msi_irqs/*; do
		echo "$1" >"/proc/irq/${irq##*/}/smp_affinity_list" || return
	done
}
