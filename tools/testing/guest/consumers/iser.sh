#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# iSER between LIO and open-iscsi.
# lab:
# lab: --strict
# lab: --transport {iwarp,ib}
# soak: --kernel debug
# ib_isert syncs each response's descriptor before it maps it. DMA debugging says so, and then
# says no more until the next boot.
# allow-log: WARNING: .* check_sync
# boot: own
. tools/testing/lib/scsi.sh

check "export a disk" on 0 iser_export
check "log in" on 1 iser_login
check "fio writes and verifies" over_rdma $((12 << 20)) on 1 scsi_verify
check "log out" on 1 iser_logout
check "stop exporting" on 0 lio_remove iscsi
