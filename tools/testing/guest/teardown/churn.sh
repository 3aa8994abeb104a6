#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Storage connections come and go, and leave nothing in the guests or in the adapter.
# lab:
# soak: --env LOGINS=100
# timeout: 900
# At a logout, stock iSCSI may remove its target while power management has work queued for it.
# allow-log: check_flush_dependency.*__iscsi_unbind_session.* pm:pm_runtime_work
. tools/testing/lib/nvmeof.sh
. tools/testing/lib/scsi.sh

usage() {
	rdma resource show "$RDMA_DEV" && lab-ctl status --json "node$NODE" |
		jq -ec '.ports[0] | [.objects, .memory_used]'
}

usage_is() {
	diff <(echo "$1") <(usage)
}

log_in_and_out() {
	local round

	for ((round = 0; round < $1; round++)); do
		iser_login && retry 30 scsi_find_disk && iser_logout || return
	done
}

reset_under_fio() {
	local fio before

	before=$(nvmeof_writes)
	fio_verify "$NVME_DISK" --loops=2 --rate=8m &
	fio=$!
	retry 60 nvmeof_writes_exceed "$before" && nvme reset "${NVME_DISK%n1}" && wait $fio
}

storage_comes_and_goes() {
	on 0 nvmeof_export && on 1 nvmeof_connect && on 1 reset_under_fio &&
		on 1 nvmeof_disconnect && on 0 nvmeof_unexport &&
		on 0 iser_export && on 1 log_in_and_out "$1" && on 0 lio_remove iscsi
}

# The kernel keeps its pool of shared CQs for the life of the device, so the first round grows it.
check "a first round of NVMe-oF and iSER" storage_comes_and_goes 1
check "its connections end" retry 60 lacks 'type RC' rdma resource show qp
start=$(usage)
check "an NVMe reset under fio, and ${LOGINS:=3} iSER logins" storage_comes_and_goes "$LOGINS"
check "rdma resource and the adapter's memory return to their start" retry 60 usage_is "$start"
