# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# NVMe over Fabrics with the kernel's own target and host. None of these is a barrier.

# shellcheck source=tools/testing/lib/guest.sh
. "${BASH_SOURCE[0]%/*}/guest.sh"

NVME_NQN=nqn.2014-08.org.example:verbena
NVMET=/sys/kernel/config/nvmet

# nvmeof_export [NAME...]: serve a RAM disk on port 4420 of each host NAME (default: this node's).
nvmeof_export() {
	local subsystem=$NVMET/subsystems/$NVME_NQN name port=0

	ram_disk && modprobe nvmet-rdma && mkdir "$subsystem" "$subsystem/namespaces/1" &&
		echo 1 >"$subsystem/attr_allow_any_host" &&
		echo /dev/ram0 >"$subsystem/namespaces/1/device_path" &&
		echo 1 >"$subsystem/namespaces/1/enable" || return
	for name in "${@:-node$NODE}"; do
		port=$((port + 1))
		mkdir $NVMET/ports/$port &&
			echo rdma >$NVMET/ports/$port/addr_trtype &&
			echo "ipv$([[ $name = *-ip6 ]] && echo 6 || echo 4)" >$NVMET/ports/$port/addr_adrfam &&
			address "$name" >$NVMET/ports/$port/addr_traddr &&
			echo 4420 >$NVMET/ports/$port/addr_trsvcid &&
			ln -s "$subsystem" $NVMET/ports/$port/subsystems/ || return
	done
}

nvmeof_unexport() {
	rm -f $NVMET/ports/*/subsystems/* &&
		rmdir $NVMET/ports/* $NVMET/subsystems/$NVME_NQN{/namespaces/1,}
}

nvmeof_find_disk() {
	local disk

	for disk in /dev/nvme*n1; do
		[ -b "$disk" ] && export NVME_DISK=$disk && return
	done
}

# nvmeof_connect [NAME [NVME-CLI OPTION...]]: connect to host NAME (node0), and set NVME_DISK.
nvmeof_connect() {
	modprobe nvme-rdma &&
		nvme connect -t rdma -a "$(address "${1:-node0}")" -s 4420 -n $NVME_NQN "${@:2}" &&
		retry 30 nvmeof_find_disk
}

nvmeof_disconnect() {
	nvme disconnect -n $NVME_NQN
}
