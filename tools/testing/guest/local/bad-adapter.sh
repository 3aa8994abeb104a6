#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel against an adapter that reaches for other memory, and that fills the rings with garbage.
# lab: --nodes 1 --cpus 2 --memory 1G --device local --kernel debug
# soak: --nodes 1 --cpus 2 --memory 1G --device local --kernel debug --env ROUNDS=20
# timeout: 900
# boot: own
. tools/testing/lib/local.sh
. tools/testing/lib/load.sh

self=$(address node0)

as_adapter() {
	bad-adapter "$(service .engine_pid)" "$@"
}

has_no_privileges() {
	[ "$(grep -cE '^(Uid:\s+[1-9]|CapPrm:\s+0+$|NoNewPrivs:\s+1|Seccomp:\s+2)' \
		"/proc/$(service .engine_pid)/status")" = 4 ]
}

opens_node() {
	"$@" sh -c ': </dev/verbena'
}

# The keep-alive would map and unmap a little during the sweep.
start_storage() {
	disk_serve && nvmeof_connect node0 --keep-alive-tmo=3600 --queue-size=16 --nr-io-queues=1 \
		--reconnect-delay=1 && fio_verify "$NVME_DISK" --size=1M
}

# A write that the target never takes keeps its pages mapped, and read-only, during the sweep.
sweeps() {
	local status=0

	echo 900000 | tee /sys/block/nvme*/queue/io_timeout && verbena fault add "$RDMA_DEV" rnr || return
	dd if=/dev/zero of="$NVME_DISK" bs=64k count=1 oflag=direct &
	retry 60 service '.ports[0].counters.tx_rnr_naks > 0' && as_adapter sweep || status=$?
	verbena fault del --all "$RDMA_DEV" && wait $! && return $status
}

sent_packets() {
	nstat -asz IpOutTransmits | awk 'END { print $2 }'
}

# sends COUNT SOURCE: the packet goes to a neighbour that does not exist.
sends() {
	local before

	before=$(sent_packets)
	as_adapter send "$2" "${self%.*}.99" && [ $(($(sent_packets) - before)) = "$1" ]
}

# The other address is this machine's too, so that only the link's own check can refuse it.
forges_no_source() {
	ip address add 10.16.0.1/32 dev lo && sends 0 10.16.0.1 && sends 1 "$self"
}

works_again() {
	port_is "$RDMA_DEV" ACTIVE && gid_index "$RDMA_DEV" "$self" && PAIR_TIMEOUT=20 rping_to "$self"
}

# The rings stay spoilt until a reset, and the driver need not have noticed.
survives_garbage() {
	as_adapter garbage "$1" && verbena restart && retry 120 works_again &&
		retry 120 nvmeof_is_live
}

check "the engine has no privileges, and is in its sandbox" has_no_privileges
check "a user cannot open the control node" exits 2 'Permission denied' \
	opens_node setpriv --reuid 12345 --regid 12345 --clear-groups
check "nor can root, while the service has it" exits 2 'busy' opens_node
check "bad messages are refused" as_adapter messages
check "a source address that is not the link's is refused" forges_no_source
check "a process's page is out of reach once deregistered" as_adapter deregister
check "start storage" start_storage
check "of all memory, exactly the mapped pages are in reach, in their direction" sweeps
check "a reset while storage is reconnecting" resets_during_reconnect
for seed in $(seq "${ROUNDS:-2}"); do
	check "garbage in every ring, with seed $seed" survives_garbage "$seed"
done
check "storage works as before" fio_verify "$NVME_DISK" --size=1M
