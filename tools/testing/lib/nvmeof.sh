# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# NVMe over Fabrics with the kernel's own target and host. None of these waits for other nodes.

# shellcheck source=tools/testing/lib/guest.sh
. "${BASH_SOURCE[0]%/*}/guest.sh"

NVME_NQN=nqn.2014-08.org.example:verbena
NVMET=/sys/kernel/config/nvmet

# nvmeof_export [NAME...]: serve a RAM disk on port 4420 of each host NAME (default: this node's).
nvmeof_export() {
	local name addresses=()

	for name in "${@:-node$NODE}"; do
		addresses+=("$(address "$name")")
	done
	ram_disk && "$RECIPES/nvmeof-target.sh" /dev/ram0 "${addresses[@]}"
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
	"$RECIPES/nvmeof-host.sh" "$(address "${1:-node0}")" "${@:2}" &&
		retry 30 nvmeof_find_disk
}

# The number of writes that NVME_DISK has completed.
nvmeof_writes() {
	awk '{ print $5 }' "/sys/block/${NVME_DISK##*/}/stat"
}

nvmeof_writes_exceed() {
	[ "$(nvmeof_writes)" -gt "$1" ]
}

nvmeof_disconnect() {
	nvme disconnect -n $NVME_NQN
}
