#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# NFS over RDMA.
# lab:
# lab: --strict
# lab: --transport {iwarp,ib}
# lab: --device local
# soak: --kernel debug
. tools/testing/lib/guest.sh

serve() {
	mount -t tmpfs nfs /tmp/nfs && "$RECIPES/nfs-server.sh" /tmp/nfs
}

stop() {
	rpc.nfsd 0 && exportfs -ua && umount -l /tmp/nfs
}

mkdir -p /tmp/nfs
check "export a directory" on 0 serve
check "mount it" on 1 "$RECIPES/nfs-client.sh" node0 /tmp/nfs
check "fio writes and verifies" over_rdma $((12 << 20)) on 1 fio_verify /tmp/nfs/file
check "both sides read the same" same_everywhere /tmp/nfs/file
check "unmount" on 1 umount /tmp/nfs
check "stop exporting" on 0 stop
