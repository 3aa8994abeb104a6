#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Guests that get little of the host's time, or none.
# lab:
# boot: own
. tools/testing/lib/tap.sh

# storage NODE COMMAND: COMMAND is a line of shell that may use lib/nvmeof.sh.
storage() {
	lab exec "$1" -- bash -c ". tools/testing/lib/nvmeof.sh && $2" </dev/null
}

disconnect_from_paused_peer() {
	local server client status=0

	storage 0 'exec timeout 200 rping -s -p 7175' &
	server=$!
	storage 0 'retry 60 prints LISTEN rdma resource show cm_id' || return
	storage 1 'disconnect-flush node0 7175 /tmp/connected' &
	client=$!
	storage 1 'retry 60 test -e /tmp/connected' && lab qmp 0 stop &&
		storage 1 'rm /tmp/connected' && wait $client || status=1
	lab qmp 0 cont && wait $server
	return $status
}

pin_to_one_core() {
	local core pid

	core=$(grep -oP 'Cpus_allowed_list:\s*\K\d+' /proc/self/status)
	for pid in $(cat "$VERBENA_LAB"/node?.pid) $(verbena status --json | jq .engine_pid); do
		taskset --all-tasks --cpu-list --pid "$core" "$pid" || return
	done
}

deep_queue_verifies() {
	# shellcheck disable=SC2016
	storage 0 nvmeof_export && storage 1 'nvmeof_connect &&
		fio_verify $NVME_DISK --size=64M --bsrange=256k-256k --iodepth=128 --loops=2'
}

nothing_broke() {
	lacks 'nvme.*(error recovery|[Rr]econnect|timeout)' storage all dmesg &&
		verbena status --json | jq -e '[.ports[].counters.retry_exceeded] | add == 0'
}

check "rdma_disconnect flushes 128 receives while the peer is paused" disconnect_from_paused_peer
check "both guests and the adapter share one core" pin_to_one_core
check "NVMe-oF verifies at depth 128 and 256 KiB" deep_queue_verifies
check "no connection broke" nothing_broke
