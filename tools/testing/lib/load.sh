# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Traffic that goes on in the guests while a test on the host does things to them. Node 0 serves,
# and node 1 is the client. The host calls these through `guest` in lib/host.sh.

# shellcheck source=tools/testing/lib/nvmeof.sh
. "${BASH_SOURCE[0]%/*}/nvmeof.sh"

# detach LOG COMMAND...: LOG is empty when this returns, and ends with COMMAND's status.
detach() {
	{
		("${@:2}" & echo $! >"$1.pid"; wait $!; echo "exit status $?") &
	} </dev/null >"$1" 2>&1
}

has_ended() {
	[[ $(<"$1") == *'exit status'* ]]
}

# finish LOG: end the command that writes it, if there is one.
finish() {
	[ ! -e "$1" ] || has_ended "$1" || { kill "$(<"$1.pid")" && retry 60 has_ended "$1"; }
}

# It listens on 0.0.0.0, because a listener on the device's own address ends when that is removed.
disk_serve() {
	ram_disk && "$RECIPES/nvmeof-target.sh" /dev/ram0 0.0.0.0
}

# Writes and verifies without end, differently in each pass.
disk_start() {
	nvmeof_connect node0 --reconnect-delay=1 --ctrl-loss-tmo=-1 --keep-alive-tmo=60 &&
		detach /run/disk.log fio_verify "$NVME_DISK" --size=1M --randrepeat=0 --loops=1000000
}

# The disk has gone, and fio saw no wrong data before that.
disk_fails() {
	retry 60 has_ended /run/disk.log && prints 'io_u error' cat /run/disk.log &&
		fails grep -E 'verify(:| failed).*(bad|offset)' /run/disk.log
}

disk_stop() {
	cat /run/disk.log
	! has_ended /run/disk.log && nvmeof_disconnect && disk_fails
}

model_serve() {
	finish /run/model-server.log && detach /run/model-server.log verbs-model
}

# model_start [SERVER]: verified READs, WRITEs and atomics without end.
model_start() {
	finish /run/model.log && detach /run/model.log "${ENDLESS_MODEL[@]}" "${1:-node0}"
}

# model_fails REGEX: model_start's client ends by itself, on a completion with such a status.
model_fails() {
	retry 60 has_ended /run/model.log && prints "request [0-9]+: .*$1" cat /run/model.log
}

rping_serve() {
	local before

	before=$(count_listeners)
	detach /run/rping.log rping -s -V -C 5 -S 60000
	retry 60 listening_or_gone "$before" $!
}

rping_client() {
	timeout 60 rping -c -V -C 5 -S 60000 -a "$(address node0)"
}

identity() {
	cat /sys/class/infiniband/*/node_guid "/sys/class/net/$RDMA_NETDEV"/{ifindex,address}
	ip -br address show "$RDMA_NETDEV" scope global | cut -d' ' -f2- | tr -s ' '
}

is_reachable() {
	grep -q ACTIVE /sys/class/infiniband/*/ports/1/state &&
		grep -qs ffff:c0a8 /sys/class/infiniband/*/ports/1/gids/?
}

# recovered COUNT: wait until the driver has reset the device exactly COUNT times and the address is
# back, and print how long the last reset took. It blocks on the kernel's log, since polling would
# take CPU time from the reset.
recovered() {
	[ "$(timeout 120 grep -cm "$1" 'recovered as' /dev/kmsg)" = "$1" ] && retry 60 is_reachable &&
		dmesg | awk -F '[][]' -v count="$1" '/failing all queues/ { start = $2 }
			/recovered as/ { end = $2; count-- }
			END { printf "recovered in %d ms\n", (end - start) * 1000; exit count != 0 }'
}

never_failed() {
	lacks 'failing all queues' dmesg
}

# Linux's 9p cannot resume, so the tests' files move to RAM before a suspend.
leave_host_directory() {
	local here=$PWD

	mkdir /run/tree && cp -r --parents tools/testing/lib Documentation/recipes /run/tree &&
		cd / && umount --lazy "$here" && mount --bind /run/tree "$here"
}

# move_interrupts CPU
move_interrupts() {
	local irq

	for irq in "/sys/class/infiniband/$RDMA_DEV"/device/msi_irqs/*; do
		echo "$1" >"/proc/irq/${irq##*/}/smp_affinity_list" || return
	done
}
