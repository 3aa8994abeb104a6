#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An iWARP or InfiniBand device goes away under a connection, and comes back. The soak runs
# driver/removal.sh on these transports too.
# lab: --transport {iwarp,ib}
. tools/testing/lib/driver.sh

# The subnet manager runs on node 0, and nothing here touches it.
address_and_identity() {
	identity && cat "/sys/class/infiniband/$RDMA_DEV/ports/1/lid"
}

before=$(address_and_identity)

is_connected() {
	rdma resource show qp | grep -q 'type RC .*state RTS.*comm rping'
}

# The process is stopped, so COMMAND cannot be waiting for it. It must then fail by itself.
under_stopped_client() {
	local client status=0

	rping -c -a "$(address node0)" &
	client=$!
	if ! { retry 60 is_connected && kill -STOP $client && "$@" && ! is_connected; }; then
		kill -KILL $client
		return 1
	fi
	kill -CONT $client
	wait $client || status=$?
	echo "rping ended with $status"
	[ $status != 0 ]
}

# comes_back_after COMMAND...
comes_back_after() {
	local server status=0

	if [ "$NODE" = 0 ]; then
		rping -s &
		server=$!
		retry 60 prints 'LISTEN.*comm rping' rdma resource show cm_id
	fi
	lab-sync
	on 1 under_stopped_client "$@" || status=$?
	[ "$NODE" != 0 ] || { kill -KILL "$server"; wait "$server"; }
	[ $status = 0 ] && on 1 retry 60 is_active &&
		on 1 test "$(address_and_identity)" = "$before" && rping_pair
}

unbind_and_bind() {
	unbind && ! has_device && rebind
}

# An IPoIB interface is a new one afterwards, and needs its addresses.
reset() {
	write 1 "$PCI/reset" && { [ "$LAB_TRANSPORT" != ib ] || lab-link; }
}

check "it comes back after unbinding" comes_back_after unbind_and_bind
check "it comes back after a function reset" comes_back_after reset
