#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# nfs-server.sh DIRECTORY
set -e
modprobe -a nfsd rpcrdma
mountpoint -q /proc/fs/nfsd || mount -t nfsd nfsd /proc/fs/nfsd
exportfs -o rw,fsid=0,insecure,no_root_squash "*:$1"
pidof rpc.mountd || rpc.mountd --no-nfs-version 3
rpc.nfsd --no-nfs-version 3 --grace-time 10 --rdma=20049
# A new server has no clients to wait for. This fails if the kernel has seen that itself.
echo Y 2>/dev/null >/proc/fs/nfsd/v4_end_grace || true
