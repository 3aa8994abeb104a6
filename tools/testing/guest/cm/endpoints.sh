#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# verbena_cm's endpoints, with both sides on one node. The cases are in verbena_cm_cases.c.
# The peers get one CPU, because ib_free_cq() does not wait for a poll that is ending on another.
# lab: --kernel debug --nodes 1 --cpus 2
# lab: --kernel debug --nodes 1 --device {rxe,siw}
# soak: --kernel debug --nodes 1 --cpus 2 --device local
# soak: --kernel debug --nodes 1 --cpus 2 --transport {iwarp,ib}
. tools/testing/lib/cm.sh

own=$(address "node$NODE")
before=$(resources)
check "the cases load" modprobe verbena_cm_cases address="$own" absent="${own%.*}.250" \
	iwarp="$(is_iwarp && echo y || echo n)" || exit

elsewhere='no-route|no-path.*|srq|hold|removed|moved|listening-again'
for name in $(cases_of verbena_cm_cases "$elsewhere"); do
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
