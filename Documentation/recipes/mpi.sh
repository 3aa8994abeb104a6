#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# mpi.sh HOST,... PROGRAM [ARG...]
hosts=$1
shift
# UCX reuses the buffer of a connection request too early, unless the request is sent inline.
mpirun -x UCX_UD_VERBS_TX_MIN_INLINE=96 --host "$hosts" --mca pml ucx --mca btl ^tcp,openib,ofi \
	--mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=rc_verbs,ud_verbs,self "$@"
