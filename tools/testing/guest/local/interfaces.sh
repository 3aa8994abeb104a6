#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Links on every kind of interface, and what the IP stack does to their packets. The peer is a
# second link, in a network namespace at the other end of a veth pair.
# lab: --nodes 1 --cpus 2 --device local
# soak: --nodes 1 --cpus 2 --device local --kernel {6.1,latest}
# boot: own
. tools/testing/lib/local.sh

far=(ip netns exec far)
export SERVER_IN=far

make_peer() {
	modprobe -a veth dummy bridge bonding 8021q && ip netns add far &&
		"${far[@]}" sysctl -q net.ipv6.conf.default.accept_dad=0 &&
		ip link add near type veth peer name peer netns far && ip link set near up &&
		ip -n far -batch - <<-END && "${far[@]}" rdma link add far0 type verbena netdev peer
			link set lo up
			link set peer up
			address add 10.1.0.2/24 dev peer
			address add fd01::2/64 dev peer
			link add link peer name peer.7 type vlan id 7
			address add 10.7.0.2/24 dev peer.7
			link set peer.7 up
		END
}

has_gid() {
	retry 30 gid_index near0 "$1"
}

# link_on INTERFACE ADDRESS
link_on() {
	ip address add "$2/24" dev "$1" && ip link set "$1" up &&
		rdma link add near0 type verbena netdev "$1" && has_gid "$2" &&
		retry 30 port_is near0 ACTIVE
}

# carries INTERFACE NET: a link on it reaches the peer, and goes when the interface does.
carries() {
	"${far[@]}" ip neighbour flush all && link_on "$1" "$2.1" && rping_to "$2.2" &&
		ip link delete "$1" && retry 30 has_no_link near0
}

on_a_bridge() {
	ip link add top type bridge && ip link set near master top && carries top 10.1.0
}

on_a_bond() {
	ip link add top type bond mode active-backup && ip link set near down &&
		ip link set near master top && carries top 10.1.0 && ip link set near up
}

on_a_vlan() {
	ip link add link near name top type vlan id 7 && carries top 10.7.0
}

# Each has only its own VLAN's addresses, and its own GUID although the MAC is the same.
on_two_vlans() {
	ip link add link near name top type vlan id 7 && ip link add link near name other type vlan id 8 &&
		ip address add 10.8.0.1/24 dev other && ip link set other up &&
		rdma link add near8 type verbena netdev other && link_on top 10.7.0.1 &&
		gid_index near8 10.8.0.1 && fails gid_index near8 10.7.0.1 && fails gid_index near0 10.8.0.1 &&
		fails cmp /sys/class/infiniband/near{0,8}/node_guid && rping_to 10.7.0.2 &&
		logs "would share the VLAN's addresses" rdma link add below type verbena netdev near &&
		ip link delete top && ip link delete other && retry 30 lacks ' near[08]/' rdma link show
}

on_a_dummy() {
	ip link add top type dummy && link_on top 10.9.0.1 && SERVER_IN='' rping_to 10.9.0.1 &&
		ip link delete top && retry 30 has_no_link near0
}

on_a_veth() {
	link_on near 10.1.0.1 && rping_to 10.1.0.2
}

# Each datagram that reaches the adapter counts as malformed. The peer's must.
takes_no_local_datagram() {
	echo text >/dev/udp/10.1.0.1/4791 && "${far[@]}" bash -c 'echo text >/dev/udp/10.1.0.1/4791' &&
		rping_to 10.1.0.2 && [ "$(counter drop_malformed near0)" = 1 ]
}

over_ipv6() {
	ip address add fd01::1/64 dev near && has_gid fd01::1 && rping_to fd01::2
}

over_an_upper_vlan() {
	ip link add link near name top type vlan id 7 && ip address add 10.7.0.1/24 dev top &&
		ip link set top up && has_gid 10.7.0.1 && "${far[@]}" ip neighbour flush all &&
		rping_to 10.7.0.2 && ip link delete top
}

# The RDMA core wants a route out of each link's interface, as it does for two cards. The router
# only answers ARP: the packets take the loopback interface.
between_subnets() {
	local server='rping -s -V -C 5 -a 10.2.0.1' client='rping -c -V -C 5 -I 10.1.0.1 -a 10.2.0.1'

	ip link add side up type veth peer name gateway netns far && ip link set lo up &&
		ip -n far address add 10.2.0.2/24 dev gateway && ip -n far link set gateway up &&
		ip address add 10.2.0.1/24 dev side && rdma link add side0 type verbena netdev side &&
		ip route add 10.2.0.1 via 10.1.0.2 && ip route add 10.1.0.1 via 10.2.0.2 &&
		retry 30 gid_index side0 10.2.0.1 && SERVER_IN='' both "$server" "$client" &&
		[ "$(counter rx_writes near0)" -ge 5 ] &&
		ip route delete 10.2.0.1 && ip link delete side && retry 30 has_no_link side0
}

follows_address() {
	ip address delete 10.1.0.1/24 dev near && ip address add 10.1.0.3/24 dev near &&
		has_gid 10.1.0.3 && fails gid_index near0 10.1.0.1 && rping_to 10.1.0.2
}

# The peer sees the interface's own MAC on every packet.
follows_mac() {
	local mac=02:00:00:00:16:16 capture

	ip link set near address $mac && "${far[@]}" ip neighbour flush all || return
	"${far[@]}" timeout 60 tcpdump -c 10 -enQ in -i peer udp port 4791 >/tmp/frames 2>&1 &
	capture=$!
	retry 30 grep listening /tmp/frames && has_gid 10.1.0.3 && rping_to 10.1.0.2 &&
		wait $capture && [ "$(grep -c " $mac > " /tmp/frames)" = 10 ]
}

# follows_mtu MTU PATH-MTU
follows_mtu() {
	ip link set near mtu "$1" && ip -n far link set peer mtu "$1" &&
		retry 30 service "[.ports[] | select(.name != \"$RDMA_DEV\").active_mtu] == [$2, $2]" &&
		prints "active_mtu:\s+$2 " ibv_devinfo -d near0 && rping_to 10.1.0.2
}

# Each change raises one event, on kernels whose core watches the interface and on the others.
follows_carrier() {
	local watcher

	ibv_asyncwatch -d near0 >/tmp/events &
	watcher=$!
	retry 30 grep 'async event FD' /tmp/events &&
		ip -n far link set peer down && retry 30 grep PORT_ERR /tmp/events && port_is near0 DOWN &&
		ip -n far link set peer up && retry 30 grep PORT_ACTIVE /tmp/events &&
		retry 30 gid_index far0 10.1.0.2 "${far[@]}" && rping_to 10.1.0.2 &&
		[ "$(grep -c IBV_EVENT_PORT_ /tmp/events)" = 2 ]
	set -- $?
	kill $watcher
	return "$1"
}

# firewall_drops HOOK
firewall_drops() {
	nft -f - <<-END || return
		table inet rdma {
			chain rules {
				type filter hook $1 priority 0
				udp dport 4791 counter drop
			}
		}
	END
	PAIR_TIMEOUT=2 fails rping_to 10.1.0.2 &&
		retry 30 prints 'counter packets [1-9]' nft list table inet rdma &&
		nft delete table inet rdma && rping_to 10.1.0.2
}

# The rule matches RoCE's port alone, so the CM still resolves its address as before. It leads to an
# absent router, because Linux ignores a blackhole for a packet that is bound to an interface.
route_applies() {
	local rule=(ipproto udp dport 4791 table 7)

	ip route add 10.1.0.2 via 10.1.0.99 dev near table 7 && ip rule add "${rule[@]}" &&
		PAIR_TIMEOUT=2 fails rping_to 10.1.0.2 &&
		ip rule delete "${rule[@]}" && rping_to 10.1.0.2
}

qdisc_applies() {
	tc qdisc add dev near root netem loss 3% && both verbs-model "verbs-model -m 2 10.1.0.2" &&
		prints 'dropped [1-9]' tc -s qdisc show dev near && tc qdisc delete dev near root
}

goes_with_its_namespace() {
	ip netns delete far && retry 60 has_no_link far0 && retry 60 has_no_link near0 &&
		retry 30 service '.ports | length == 1'
}

check "a link in another network namespace" make_peer || exit
check "on a bridge" on_a_bridge
check "on a bond" on_a_bond
check "on a VLAN" on_a_vlan
check "on two VLANs of one interface" on_two_vlans
check "on a dummy" on_a_dummy
check "on a veth" on_a_veth
check "a UDP socket on its own machine cannot reach it" takes_no_local_datagram
check "over IPv6" over_ipv6
check "over a VLAN on top of the link's interface" over_an_upper_vlan
check "between two links of one namespace, on different subnets" between_subnets
check "it follows a new address" follows_address
check "it follows a new MAC" follows_mac
check "it follows a larger MTU" follows_mtu 9000 4096
check "it follows a smaller MTU" follows_mtu 1500 1024
check "it follows the carrier" follows_carrier
check "the firewall stops what it sends" firewall_drops output
check "the firewall stops what it receives" firewall_drops input
check "routing rules apply" route_applies
check "a qdisc applies" qdisc_applies
check "links go with their namespace and interface" goes_with_its_namespace
check "no engine has crashed" service '.restarts == 0'
