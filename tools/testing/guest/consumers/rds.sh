#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# RDS over its RDMA transport. Debian has no rds-tools, so the program is ours.
# lab:
. tools/testing/lib/guest.sh

check "load the transport" modprobe rds_rdma
check "datagrams of many sizes come back intact" over_rdma $((2 << 20)) \
	rds_echo "$(address "node$NODE")" "$(address node0)"
check "unload the transport" modprobe -r rds_rdma
