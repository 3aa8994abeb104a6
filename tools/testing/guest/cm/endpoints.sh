#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# verbena_cm's endpoints, with both sides on one node. The cases are in verbena_cm_cases.c.
# The peers get one CPU, because ib_free_cq() does not wait for a poll that is ending on another.
# lab: --kernel debug --nodes 1 --cpus 2
# lab: --kernel debug --nodes 1 --device {rxe,siw}
# soak: --kernel debug --nodes 1 --cpus 2 --transport {iwarp,ib}
. tools/testing/lib/cm.sh

own=$(address "node$NODE")
before=$(resources)
check "the cases load" modprobe verbena_cm_cases address="$own" absent="${own%.*}.250" \
	iwarp="$(is_iwarp && echo y || echo n)" || exit

for name in no-listener refused-{0,4,148} refused-by-nvme private-data request-too-long \
	source-address depths-{0-0,0-16,16-0,clamped} retry-settings failed-accept \
	client-without-qp wrong-calls accept-after-listener cancel timeout unanswered-request \
	absent-host graceful graceful-{polled,times-out,cut-short} abrupt reinit; do
	check "$name" cm_case "$name"
done
check "the caller's namespace is used" unshare --net \
	bash -c ". tools/testing/lib/cm.sh; cm_case no-route"
# siw sends no last-WQE event, so the kernel takes a minute to drain a QP on an SRQ.
[ "$LAB_DEVICE" = siw ] || check "srq" cm_case srq
check "nothing is left on the device" retry 60 resources_are "$before"

removal() {
	cm_case hold && remove_device && cm_case removed
}

check "device removal ends listeners, requests and connections" removal
check "the device returns" restore_device
check "the modules unload" rmmod verbena_cm_cases verbena_cm
