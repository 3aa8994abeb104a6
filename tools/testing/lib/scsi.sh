# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# iSER and SRP, with the kernel's LIO as the target. None of these waits for other nodes.

# shellcheck source=tools/testing/lib/guest.sh
. "${BASH_SOURCE[0]%/*}/guest.sh"

LIO=/sys/kernel/config/target

lio_disk() {
	ram_disk && "$RECIPES/lio-disk.sh" /dev/ram0
}

# lio_remove FABRIC: take down every target of iscsi or srpt, and the disk.
lio_remove() {
	local group

	group=$(echo "$LIO/$1"/*/tpgt_1)
	echo 0 >"$group/enable" && find "$group" -type l -delete || return
	# The directories that configfs made by itself cannot be removed, and go with their parents.
	find "$LIO/$1" -depth -type d -exec rmdir {} + 2>/dev/null
	[ ! -e "$group" ] && rmdir $LIO/core/iblock_0{/disk,}
}

scsi_find_disk() {
	local disk

	for disk in /dev/sd?; do
		[ -b "$disk" ] && export SCSI_DISK=$disk && return
	done
}

scsi_verify() {
	retry 30 scsi_find_disk && fio_verify "$SCSI_DISK" "$@"
}

iser_export() {
	lio_disk && "$RECIPES/iser-target.sh" "$(address "node$NODE")"
}

iser_login() {
	"$RECIPES/iser-initiator.sh" "$(address node0)"
}

iser_logout() {
	iscsiadm -m node --logout && iscsiadm -m node --op delete
}

# srp_export INITIATOR-PORT-ID: the target accepts connections through both the IB and the RDMA CM.
srp_export() {
	local group acl

	group=$LIO/srpt/0x$(tr -d : <"/sys/class/infiniband/$RDMA_DEV/ports/1/gids/0")/tpgt_1
	acl=$group/acls/0x$1
	lio_disk && modprobe ib_srpt && mkdir -p "$group/lun/lun_0" "$acl/lun_0" &&
		ln -s $LIO/core/iblock_0/disk "$group/lun/lun_0/" &&
		ln -s "$group/lun/lun_0" "$acl/lun_0/" &&
		echo 5555 >$LIO/srpt/discovery_auth/rdma_cm_port &&
		echo 1 >"$group/enable"
}
