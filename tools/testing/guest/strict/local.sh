#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Strict mode on a link that "rdma link add" made.
# lab: --device local --nodes 1 --no-link
. tools/testing/lib/tap.sh

export VERBENA_CONTROL=/run/verbena/control.sock

start() {
	lab-service start --link-options 'strict=on, seed=7' && lab-link || return
	# The lab gives a command these variables only if the link was up when it began.
	# shellcheck source=/dev/null
	. /run/lab/env && export RDMA_DEV RDMA_GID_INDEX
}

check "start a strict service" start
check "a bug is reported to its program" prints '^  posted at .*bugs.c:[0-9]+, in send_buffer_changed' \
	strict-bugs send_buffer_changed
check "and kept by the service" exits 3 'with seed 7: 1 report$' verbena reports
