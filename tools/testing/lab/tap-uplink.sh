#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Two hosts, each a network namespace with a lab of one guest, joined as the manual says.
# lab: none
. tools/testing/lib/tap.sh

recipes=Documentation/recipes
holders=()

# on_host N COMMAND...
on_host() {
	VERBENA_LAB=$labs-$1 nsenter --net="/proc/${holders[$1]}/ns/net" "${@:2}"
}

clean_up() {
	local host

	for host in "${!holders[@]}"; do
		on_host "$host" lab down >/dev/null 2>&1
		kill "${holders[host]}"
		rm -rf "$labs-$host"
	done
}

has_own_namespace() {
	[ "$(readlink "/proc/$1/ns/net")" != "$(readlink /proc/$$/ns/net)" ]
}

make_hosts() {
	local host

	for host in 0 1; do
		unshare --net sleep 600 &
		holders+=($!)
		retry 30 has_own_namespace $! || return
	done
	on_host 0 ip link add eth1 mtu 9000 type veth peer eth1 mtu 9000 netns "${holders[1]}"
}

start_host() {
	on_host "$1" $recipes/uplink-bridge.sh root eth1 &&
		on_host "$1" lab up --nodes 1 --serve-arg=--uplink=tap:verbena0 &&
		on_host "$1" lab exec node0 -- sh -ec "ip address flush \$RDMA_NETDEV scope global
			ip address add 10.0.0.$(($1 + 1))/24 dev \$RDMA_NETDEV"
}

# uplink_is FILTER: true of host 0's uplink in `verbena status`.
uplink_is() {
	on_host 0 lab ctl status --json | jq -e ".uplinks[0] | $1"
}

guests_talk() {
	retry 60 on_host 1 lab exec node0 -- ping -c 1 -W 1 10.0.0.1 &&
		retry 60 on_host 1 lab exec node0 -- rping -c -V -C 10 -S 60000 -a 10.0.0.1
}

serve() {
	on_host 0 lab exec node0 -- lab-daemon sh -c 'setsid rping -s -P -V -S 60000 >/dev/null 2>&1 &'
}

small_mtu_is_named() {
	on_host 0 ip link set verbena0 mtu 1500 &&
		uplink_is '.problem | test("MTU of 1500 is too small for port node0")'
}

remove_interfaces() {
	local host

	for host in 0 1; do
		on_host $host ip link del verbena-br && on_host $host ip link del verbena0 || return
	done
	uplink_is '(.connected | not) and (.problem | test("gone"))'
}

# The hosts' own network has an ordinary MTU, so the tunnel's packets are fragmented.
make_tunnel() {
	local host

	for host in 0 1; do
		on_host $host ip link set eth1 mtu 1500 &&
			on_host $host ip address add "192.0.2.$((host + 1))/24" dev eth1 &&
			on_host $host $recipes/uplink-vxlan.sh root "192.0.2.$((host + 1))" \
				"192.0.2.$((2 - host))" || return
	done
	retry 30 uplink_is '.connected and .problem == null'
}

labs=${VERBENA_LAB:?}
trap clean_up EXIT
check "make two hosts" make_hosts || exit
check "start the first" start_host 0
check "start the second" start_host 1
serve
check "rping across bridges" guests_talk
check "status names a small MTU" small_mtu_is_named
check "status names an interface that is gone" remove_interfaces
check "the uplinks come back, on a VXLAN tunnel" make_tunnel
check "rping across the tunnel" guests_talk
