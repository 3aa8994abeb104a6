#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# lab run --timeout 300 --artifacts logs -- ./ci.sh
set -e
if [ "$NODE" = 0 ]; then
	rping -s -V -C 100 &
	until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done
	lab-sync
	wait $!
else
	lab-sync
	rping -c -V -C 100 -a node0
fi
