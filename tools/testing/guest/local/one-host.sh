#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A link that "rdma link add" makes: its life, processes and storage on it, and the command.
# quick: --nodes 1 --cpus 2 --device local
# lab: --nodes 1 --cpus 2 --device local --kernel {6.1,latest}
# soak: --nodes 1 --cpus 2 --device local --kernel {7.2,debug}
. tools/testing/lib/local.sh

self=$(address node0)
add_link=(rdma link add "$RDMA_DEV" type verbena netdev "$RDMA_NETDEV")

# pingpong [WRAPPER...] PROGRAM [OPTION...]
pingpong() {
	local command

	command="$* -c -d $RDMA_DEV -g $(gid_index "$RDMA_DEV" "$self") -n 50"
	lacks 'invalid data' both "$command" "$command $self"
}

sent_on_interface() {
	cat "/sys/class/net/$RDMA_NETDEV/statistics/tx_bytes"
}

# The interface sends a little of its own, such as router solicitations.
stays_off_the_interface() {
	local before

	before=$(sent_on_interface)
	over_rdma $((8 << 20)) both verbs-model "verbs-model -m 8 $self" &&
		[ $(($(sent_on_interface) - before)) -lt 2000 ]
}

storage() {
	nvmeof_export && nvmeof_connect && over_rdma $((12 << 20)) fio_verify "$NVME_DISK" &&
		nvmeof_disconnect && nvmeof_unexport
}

# What a container runtime does: namespaces of its own, and a /dev with only the RDMA nodes.
contain() {
	cat >/tmp/contained <<-'END'
		#!/bin/sh -e
		mount -t tmpfs tmpfs /mnt
		cp -a /dev/null /dev/infiniband /mnt
		chmod 666 /mnt/infiniband/uverbs* /mnt/infiniband/rdma_cm
		mount --move /mnt /dev
		exec setpriv --reuid 12345 --regid 12345 --clear-groups --bounding-set=-all \
			--no-new-privs "$@"
	END
	chmod +x /tmp/contained
	pingpong unshare --mount --pid --ipc --uts --fork /tmp/contained ibv_rc_pingpong
}

injects_a_failure() {
	verbena fault add "$RDMA_DEV" error --status rem-access-err --nth 1 &&
		prints 'remote access error' fails pingpong ibv_rc_pingpong &&
		verbena fault del --all "$RDMA_DEV" && pingpong ibv_rc_pingpong
}

survives_loss() {
	local before

	before=$(counter drop_injected)
	verbena fault add "$RDMA_DEV" drop --rate 2% && both verbs-model "verbs-model -m 2 $self" &&
		verbena fault del --all "$RDMA_DEV" && [ "$(counter drop_injected)" -gt "$before" ]
}

captures() {
	local capture

	verbena capture "$RDMA_DEV" -w /tmp/link.pcap --count 20 &
	capture=$!
	retry 30 test -s /tmp/link.pcap && pingpong ibv_rc_pingpong && wait $capture &&
		[ "$(tcpdump -nr /tmp/link.pcap "udp dst port 4791 and host $self" | wc -l)" = 20 ]
}

goes_down_on_command() {
	verbena port down "$RDMA_DEV" && retry 30 port_is "$RDMA_DEV" DOWN &&
		verbena port up "$RDMA_DEV" && retry 30 port_is "$RDMA_DEV" ACTIVE
}

# The engine wakes ten times a second for its keeper, and must do no more than that.
is_idle() {
	local status before

	status=/proc/$(service .engine_pid)/status
	before=$(awk '/ctxt_switches/ { sum += $2 } END { print sum }' "$status")
	SECONDS=0
	sleep 1
	awk -v before="$before" -v limit=$((30 * (SECONDS + 1))) \
		'/ctxt_switches/ { sum += $2 } /^State/ { state = $2 }
		END { print sum - before, state; exit sum - before > limit || sum == before }' "$status"
}

deletes() {
	rdma link delete "$RDMA_DEV" && has_no_link "$RDMA_DEV" && retry 30 service '.ports == []'
}

deletes_under_a_process() {
	local server

	"${add_link[@]}" || return
	ibv_asyncwatch -d "$RDMA_DEV" >/tmp/events 2>&1 &
	server=$!
	retry 30 grep 'async event FD' /tmp/events && deletes
	set -- $?
	kill $server 2>/dev/null
	return "$1"
}

adds_and_deletes_quickly() {
	for _ in 1 2 3; do
		"${add_link[@]}" && rdma link delete "$RDMA_DEV" || return
	done
}

# Soft-RoCE takes the port when it loads on older kernels, and with its first link on newer ones.
names_the_clash() {
	ip link add clash type dummy && rdma link add rxe0 type rxe netdev clash &&
		logs 'UDP port 4791 is taken.*Soft-RoCE' "${add_link[@]}" &&
		rdma link delete rxe0 && ip link delete clash && modprobe -r rdma_rxe
}

# The service lets go a moment after the last link. The chown stands in for udev.
reloads_beside_the_service() {
	local owner

	owner=$(stat -c %u /dev/verbena) && retry 30 rmmod verbena_local && modprobe verbena_local &&
		chown "$owner" /dev/verbena && retry 30 grep 1 /sys/class/misc/verbena/served && lab-link
}

unloads_with_a_link() {
	lab-link && lab-service stop && exits 1 '^MISSING +service' verbena-check &&
		rmmod verbena_local verbena &&
		lacks verbena ls /sys/devices/platform
}

loads_on_demand() {
	logs 'no service has /dev/verbena open' "${add_link[@]}" && test -c /dev/verbena
}

check "the port is active" prints PORT_ACTIVE ibv_devinfo -d "$RDMA_DEV"
check "verbena-check finds all well" verbena-check
check "ibv_rc_pingpong" pingpong ibv_rc_pingpong
check "ibv_rc_pingpong -e" pingpong ibv_rc_pingpong -e
check "ibv_ud_pingpong" pingpong ibv_ud_pingpong
check "rping" rping_to "$self"
check "data between processes stays off the interface" stays_off_the_interface
check "NVMe-oF writes and verifies" storage
check "a user with no privileges uses it in a container" contain
check "status names the interface" prints "netdev +$RDMA_NETDEV" verbena status "$RDMA_DEV"
check "a fault rule fails a request" injects_a_failure
check "traffic survives a rule that drops packets" survives_loss
check "a capture holds its packets" captures
check "the port goes down and up on command" goes_down_on_command
check "the port is not the command's to delete" exits 1 'rdma link delete' \
	verbena port del --force "$RDMA_DEV"
check "an idle device lets the engine sleep" is_idle
check "an interface has one link" logs 'already has a link' \
	rdma link add second type verbena netdev "$RDMA_NETDEV"
check "rdma link delete" deletes
check "a link is deleted while a process has it open" deletes_under_a_process
check "verbena-check names the missing link" exits 1 '^MISSING +device +and no link' verbena-check
check "links are added and deleted in quick succession" adds_and_deletes_quickly
check "a clash with Soft-RoCE is named" names_the_clash
check "the module is reloaded while the service runs" reloads_beside_the_service
check "no engine has crashed" service '.restarts == 0'
check "the modules unload although a link exists" unloads_with_a_link
check "with no service, link add loads them, fails and says why" loads_on_demand
check "with the service it works again" lab-link
check "rping on the new link" rping_to "$self"
