#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The example programs of libibverbs and librdmacm, unmodified.
# quick: --transport {roce,iwarp,ib}
# lab: --kernel {6.1,7.2,latest}
# lab: --strict
# soak: --kernel 6.1 --transport {iwarp,ib}
. tools/testing/lib/guest.sh

server=$(address node0)

pingpong() {
	local command="$* -c -d $RDMA_DEV -s 1024 -n 100"

	# InfiniBand is addressed by LID.
	[ "$LAB_TRANSPORT" = ib ] || command+=" -g $RDMA_GID_INDEX"
	over_rdma $((2 * 1024 * 100)) pair "$command" "$command node0" >/tmp/pingpong 2>&1
	set -- $?
	cat /tmp/pingpong
	# A failed comparison is printed, but does not change the exit status.
	[ "$1" = 0 ] && fails grep -q 'invalid data' /tmp/pingpong
}

check "ibv_devinfo shows an active port" prints PORT_ACTIVE ibv_devinfo -d "$RDMA_DEV"
if [ "$LAB_TRANSPORT" != iwarp ]; then
	check "ibv_rc_pingpong" pingpong ibv_rc_pingpong
	check "ibv_rc_pingpong -e" pingpong ibv_rc_pingpong -e
	check "ibv_ud_pingpong" pingpong ibv_ud_pingpong
	check "udaddy" over_rdma 2000 pair udaddy "udaddy -s $server"
fi
check "rping -V" over_rdma 20000 pair "rping -s -V -C 10 -S 1024" "rping -c -V -C 10 -S 1024 -a $server"
check "ucmatose" over_rdma 8000 pair "ucmatose -c 4" "ucmatose -c 4 -s $server"
check "rdma_server and rdma_client" over_rdma 32 pair rdma_server "rdma_client -s $server"
