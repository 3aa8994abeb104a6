# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Taking a guest's device away and bringing it back. None of these waits for the other nodes.

# shellcheck source=tools/testing/lib/nvmeof.sh
. "${BASH_SOURCE[0]%/*}/nvmeof.sh"

DRIVER=/sys/bus/pci/drivers/verbena
FUNCTION=$(basename "$(readlink -f "/sys/class/infiniband/$RDMA_DEV/device")")
export PCI=/sys/bus/pci/devices/$FUNCTION

# write VALUE FILE
write() {
	echo "$1" >"$2"
}

unbind() {
	write "$FUNCTION" $DRIVER/unbind
}

rebind() {
	write "$FUNCTION" $DRIVER/bind && lab-link
}

has_device() {
	[ -e "/sys/class/infiniband/$RDMA_DEV" ]
}

is_active() {
	grep -q ACTIVE "/sys/class/infiniband/$RDMA_DEV/ports/1/state"
}

# What must be the same when the device is back.
identity() {
	cat "/sys/class/infiniband/$RDMA_DEV/node_guid"
	# An IPoIB address begins with a QP number.
	tail -c 18 "/sys/class/net/$RDMA_NETDEV/address"
}

# The adapter's count of this node's objects.
adapter_objects() {
	lab-ctl status --json |
		jq -ec ".ports[] | select(.name == \"node$NODE\").objects | del(.dma_mappings)"
}

# With kmemleak=on, nothing may be left of the driver. An object is reported only once it is 5 s
# old, and has not changed between two scans.
unloads_cleanly() {
	local kmemleak=/sys/kernel/debug/kmemleak

	rmmod verbena || return
	grep -q kmemleak=on /proc/cmdline || return 0
	write scan $kmemleak && sleep 6 && write scan $kmemleak &&
		fails grep -A 20 unreferenced $kmemleak
}

# verbs_case NAME: a case of tools/testing/modules/verbena_verbs_cases.c.
verbs_case() {
	modprobe verbena_verbs_cases gid_index="$RDMA_GID_INDEX" || return
	write "$1" /sys/module/verbena_verbs_cases/parameters/run && return
	dmesg | grep verbena_verbs_cases | tail
	return 1
}

# rping_pair [PREFIX]: rping from node1 to node0, so both must call it. PREFIX goes before the client.
rping_pair() {
	pair "rping -s -C 3 -V" "${1-} rping -c -a $(address node0) -C 3 -V"
}
