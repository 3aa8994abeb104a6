#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The subnet under stock opensm: the diagnostic tools, IPoIB, flaps, a restart and partitions.
# lab: --transport ib
# soak: --kernel {latest,debug} --transport ib
# boot: own
. tools/testing/lib/guest.sh

port=/sys/class/infiniband/$RDMA_DEV/ports/1
other=node$((1 - NODE))
mapfile -t lids < <(lab-sync $(($(cat "$port/lid"))))
mapfile -t guids < <(lab-sync "0x$(cut -d: -f5- "$port/gids/0" | tr -d :)")

in_state() {
	grep -q "$1" "$port/state"
}

# field NAME COMMAND...: the value in a line such as "NAME:.....VALUE".
field() {
	"${@:2}" | sed -n "s/^$1:\.*//p"
}

switch_lid() {
	field Lid smpquery -D portinfo 0,1 0
}

topology() {
	ibnetdiscover | tee /tmp/topology && [ "$(grep -c '^Ca' /tmp/topology)" = "$NODES" ] &&
		grep -q '^Switch.*"Verbena switch default"' /tmp/topology &&
		grep -q "\"node1 Verbena\" lid ${lids[1]} 4xEDR" /tmp/topology
}

ping_by_lid() {
	local status=0

	if [ "$NODE" = 0 ]; then
		ibping --Server &
	fi
	on 1 retry 30 prints ' 0% packet loss' ibping --count 3 --flood "${lids[0]}" || status=$?
	[ "$NODE" != 0 ] || kill $!
	return $status
}

pingpong() {
	local command="ibv_rc_pingpong -c -s 8192 -n 100 $*"

	pair "$command" "$command node0"
}

# counts LID PORT: that port has received the 800 KiB of a ping-pong, in words; and is cleared.
counts() {
	[ "$(field PortRcvData perfquery --extended "$@")" -ge 204800 ] &&
		[ "$(field PortRcvData perfquery --reset_after_read "$@")" -ge 204800 ] &&
		[ "$(field PortRcvData perfquery "$@")" -lt 204800 ]
}

reachable() {
	retry 60 ping -q -c 1 -W 2 -M "do" "$@"
}

ipoib() {
	ip link set "$RDMA_NETDEV" down && echo "$1" >"/sys/class/net/$RDMA_NETDEV/mode" &&
		ip link set "$RDMA_NETDEV" mtu "$2" up
	agree $? && reachable -s $(($2 - 28)) "$other"
}

renamed() {
	echo -n 'a new name' >"/sys/class/infiniband/$RDMA_DEV/node_desc" &&
		retry 60 prints 'NodeDescription.*a new name' saquery NR "${lids[1]}"
}

recovers() {
	retry 60 in_state ACTIVE && reachable "$other"
}

flap() {
	on 0 lab-ctl port down "node$1" && on "$1" retry 30 in_state DOWN &&
		on 0 lab-ctl port up "node$1" && recovers
}

# node1 is on the switch's second port.
disable() {
	on 0 ibportstate -D 0,1 2 disable && on 1 retry 30 in_state DOWN &&
		on 0 ibportstate -D 0,1 2 enable && recovers
}

stop_manager() {
	local pid

	pid=$(cat /run/opensm0.pid) && kill -KILL "$pid" && retry 30 fails test -e "/proc/$pid/fd/0"
}

start_manager() {
	opensm --daemon --pidfile /run/opensm0.pid --log_file /run/opensm0.log "$@"
}

# With no periodic sweep, only a trap can make it look again.
restart() {
	on 0 stop_manager && on 0 lab-ctl port down node1 && on 0 lab-ctl port up node1 &&
		on 1 retry 30 in_state INIT && on 0 start_manager --sweep 0 && recovers
}

# pkey_index KEY: where KEY is in this port's table.
pkey_index() {
	local file

	file=$(grep -lx "$1" "$port"/pkeys/*) && echo "${file##*/}"
}

partition() {
	cat >/run/partitions.conf <<-EOF
		Default=0x7fff, ipoib : ALL=full;
		shared=0x1, ipoib : ${guids[0]}=full, ${guids[1]}=limited;
		limited=0x2 : ALL=limited;
		first=0x3 : ${guids[0]}=full;
		second=0x4 : ${guids[1]}=full;
	EOF
	on 0 stop_manager && on 0 start_manager --Pconfig /run/partitions.conf &&
		retry 60 pkey_index 0x0002 && recovers
}

# write KEY0 KEY1: RDMA WRITEs from node1 to node0, each with that key of its own.
write() {
	local command

	command="ib_write_bw -F -s 64 -n 5 -u 10 --pkey_index $(pkey_index "${@:NODE+1:1}")" &&
		PAIR_STOP=1 pair "$command" "$command node0"
}

kept_apart() {
	local before

	before=$(counter drop_pkey)
	! write "$@" && on 0 test "$(counter drop_pkey)" -gt "$before" &&
		on 1 test "$(field PkeyViolations smpquery portinfo "${lids[0]}" 1)" -gt 0
}

child_interface() {
	ip link add link "$RDMA_NETDEV" name shared type ipoib pkey 0x8001 &&
		ip address add "10.1.0.$((NODE + 1))/24" dev shared && ip link set shared up &&
		reachable "10.1.0.$((2 - NODE))"
}

check "ibstat" prints 'Link layer: InfiniBand' ibstat
check "sminfo" prints "sm lid ${lids[0]} .*MASTER" sminfo
check "ibnetdiscover" topology
check "iblinkinfo" on 1 prints '4X +25.78125 Gbps Active/ +LinkUp.*node0' iblinkinfo
check "saquery finds a path" on 1 prints "dlid\.*${lids[0]}\$" \
	saquery --src-to-dst "${lids[1]}:${lids[0]}"
check "ibtracert" on 1 prints "To ca .*\"node0 Verbena\"" ibtracert "${lids[1]}" "${lids[0]}"
check "ibroute shows IPoIB's groups" on 1 prints '^0xc000 +x +x' ibroute -M "$(switch_lid)"
check "an SMP goes by LID and then by hops" on 1 prints 'node0 Verbena' \
	smpquery --combined nodedesc "$(switch_lid)" 0,1
check "ibping" ping_by_lid
check "ibv_rc_pingpong by LID" pingpong
check "ibv_rc_pingpong with a GRH" pingpong -g 0
check "sysfs has the counters" test "$(cat "$port/counters/port_rcv_data")" -ge 204800
check "perfquery on a port" on 1 counts "${lids[0]}" 1
check "perfquery on the switch" on 1 counts "$(switch_lid)" 2
check "IPoIB in connected mode" ipoib connected 65520
check "IPoIB in datagram mode" ipoib datagram 2044
check "opensm activates a port after its restart" restart
check "opensm learns a new description" on 1 renamed
check "opensm activates a port after a flap" flap 1
check "opensm sets up partitions" partition
check "a limited member reaches a full one" write 0x8001 0x0001
check "two limited members are kept apart" kept_apart 0x0002 0x0002
check "two partitions are kept apart" kept_apart 0x8003 0x8004
check "IPoIB in a partition" child_interface
check "opensm activates its own port after a flap" flap 0
check "a switch port can be disabled" disable
