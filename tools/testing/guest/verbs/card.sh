#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A port with card= has that card's limits and capabilities, and is still a Verbena.
# lab: --card {e810,tools/testing/guest/driver/small-card.txt} --transport roce
# soak: --card {connectx,broadcom,ionic,erdma,least}
. tools/testing/lib/nvmeof.sh

card=$(lab-ctl status --json | jq -r '.ports[0].card')
# Inline bytes, send entries and UC, which ibv_devinfo does not show; then some that it does.
case ${card##*/} in
connectx) set -- 828 30 1 'max_sge:\s*30' 'XRC' 'ATOMIC_HCA' ;;
e810) set -- 101 13 0 'max_qp_wr:\s*4063' 'max_srq:\s*0' 'ATOMIC_NONE' 'max_mw:\s*0' ;;
broadcom) set -- 96 6 0 'max_mr_size:\s*0x8000000000$' 'max_mcast_grp:\s*0' ;;
ionic) set -- 960 8 1 'max_cqe:\s*65435' 'max_pd:\s*1024' ;;
erdma) set -- 96 6 0 'max_sge:\s*1$' 'max_sge_rd:\s*1$' 'max_qp_wr:\s*8192' ;;
least) set -- 96 6 0 'max_sge:\s*1$' 'max_qp_wr:\s*4063' 'max_pd:\s*1024' 'ATOMIC_NONE' ;;
small-card.txt) set -- 70 5 1 'max_qp:\s*40$' 'max_qp_wr:\s*1000' 'max_qp_rd_atom:\s*8' XRC ;;
esac
export MAX_INLINE=$1 MAX_SEND_SGE=$2 HAS_UC=$3

shows() {
	local line

	for line; do
		prints "$line" ibv_devinfo -v -d "$RDMA_DEV" || return
	done
}

verify() {
	fio_verify "$NVME_DISK" --size=2M
}

disk_works() {
	on 0 nvmeof_export && on 1 nvmeof_connect && on 1 verify && on 1 nvmeof_disconnect &&
		on 0 nvmeof_unexport
}

check "ibv_devinfo shows the card's figures, and Verbena's name" \
	shows "${@:4}" 'hca_id:\s*verbena' 'vendor_id:\s*0x1af4'
check "each limit and capability is as advertised" on 0 verbs-test card
check "NVMe-oF works within them" disk_works
