#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# nfs-client.sh SERVER DIRECTORY
set -e
modprobe rpcrdma
mount -t nfs4 -o rdma,port=20049 "$1:/" "$2"
