#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# micromamba create -y -p ./env -c conda-forge ucx
# lab run -- ./conda-ucx.sh ./env
set -e
perftest="$1/bin/ucx_perftest -t tag_bw -s 1048576 -n 32 -w 4"
if [ "$NODE" = 0 ]; then
	$perftest &
	until ss -Hltn 'sport = 13337' | grep -q .; do kill -0 $! && sleep 0.1 || exit; done
	lab-sync
	wait $!
else
	lab-sync
	$perftest node0
fi
