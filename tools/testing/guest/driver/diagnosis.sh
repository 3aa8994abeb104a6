#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Refusals give their reasons through dynamic debug, and tracepoints follow kernel work requests.
# lab:
# soak: --kernel {6.1,latest}
. tools/testing/lib/driver.sh

control=/proc/dynamic_debug/control
tracing=/sys/kernel/tracing

# explains COMMAND... -- REGEX...
explains() {
	local command=() status=0

	while [ "$1" != -- ]; do
		command+=("$1")
		shift
	done
	dmesg -C && write 'module verbena +p' $control && "${command[@]}" || status=1
	write 'module verbena -p' $control
	while shift && [ $# != 0 ]; do
		dmesg | grep -E "$RDMA_DEV: $1" || { echo "no line matches: $1"; status=1; }
	done
	return $status
}

silent_by_default() {
	dmesg -C && verbs-test attributes && lacks "$RDMA_DEV: " dmesg
}

kernel_mistakes() {
	verbs_case posting_errors && verbs_case wrong_state
}

traced() {
	mountpoint -q $tracing || mount -t tracefs tracefs $tracing
	write '' $tracing/trace && write 1 $tracing/events/verbena/enable &&
		verbs_case shared_receives && verbs_case posting_errors && verbs_case atomics &&
		write 0 $tracing/events/verbena/enable &&
		grep -m1 -E 'verbena_post_send: .* FETCH_ADD length=8 flags=SIGNALED' $tracing/trace &&
		grep -m1 -E 'verbena_post_recv: .* queue=[0-9]+ wr_id=' $tracing/trace &&
		grep -m1 -E 'verbena_post_srq_recv: .* wr_id=0x1 length=0' $tracing/trace &&
		grep -m1 -E 'verbena_completion: .* FETCH_ADD byte_len=8 success' $tracing/trace
}

check "a process's mistakes are explained" on 0 explains verbs-test attributes -- \
	'modify_qp: RESET -> INIT needs ACCESS_FLAGS' 'modify_qp: RESET -> INIT does not take QKEY' \
	'modify_qp: timeout is 32, and must be from 0 to 31' 'address vector: sl is 16' \
	'cannot pin 4096 bytes at .*EFAULT'
check "but only on request" on 0 silent_by_default
check "so are a kernel consumer's" on 0 explains kernel_mistakes -- \
	'post_send on QP [0-9]+: the queue is full' 'post_send on QP [0-9]+: not yet in RTS' \
	'post_recv on QP [0-9]+: [0-9]+ scatter entries are too many'
check "posting and completion are traced" on 0 traced
check "the cases unload" on 0 rmmod verbena_verbs_cases
