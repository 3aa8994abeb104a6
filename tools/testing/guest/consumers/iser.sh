#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# iSER between LIO and open-iscsi.
# lab:
# lab: --strict
# lab: --transport {iwarp,ib}
# lab: --device local
# soak: --kernel debug
# ib_isert syncs each response's descriptor before it maps it, and DMA debugging warns of that. The
# pattern matches only if ib_isert is the first module in the stack trace.
# allow-log: WARNING: .* check_sync.*\n(.*\n)*?.*Call Trace:\n(?>.* \? .*\n|.*[^]\n]\n)*.*\[ib_isert\]
# boot: own
# At a logout, stock iSCSI may remove its target while power management has work queued for it.
# allow-log: check_flush_dependency.*__iscsi_unbind_session.* pm:pm_runtime_work
. tools/testing/lib/scsi.sh

# DMA debugging would otherwise say nothing more after its first warning.
[ "$LAB_KERNEL" != debug ] || echo 1 >/sys/kernel/debug/dma-api/all_errors

check "export a disk" on 0 iser_export
check "log in" on 1 iser_login
check "fio writes and verifies" over_rdma $((12 << 20)) on 1 scsi_verify
check "log out" on 1 iser_logout
check "stop exporting" on 0 lio_remove iscsi
