#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Every way of cutting node1 off stops its traffic, and the port's speed and counters.
# lab: --transport {roce,iwarp,ib}
# soak: --transport {roce,iwarp,ib} --nodes 3
# soak: --nodes 3 --adapters 2
. tools/testing/lib/driver.sh

port=/sys/class/infiniband/$RDMA_DEV/ports/1
service=7200

pings() {
	ping -c 1 -W "${2:-20}" "$1"
}

received_more_than() {
	[ "$(counter rx_packets)" -gt "$1" ]
}

listening() {
	rdma resource show cm_id | grep -q "LISTEN.*:$service "
}

# The READs and WRITEs of rping. SENDs would include management datagrams.
served() {
	echo "$(counter rx_reads) $(counter rx_writes) $(counter tx_reads) $(counter tx_writes)"
}

stays_still() {
	local before

	before=$(served) && sleep 0.5 && [ "$(served)" = "$before" ]
}

# stops_traffic CUT RESTORE: node1 runs both command lines, the first under an endless rping.
stops_traffic() {
	local program='' status=0

	service=$((service + 1))
	if [ "$NODE" = 0 ]; then
		rping -s -p $service &
		program=$!
	fi
	on 0 retry 60 listening || status=$?
	if [ "$NODE" = 1 ]; then
		rping -c -a "$(address node0)" -p $service &
		program=$!
	fi
	on 1 retry 60 received_more_than $(($(counter rx_packets) + 200)) &&
		on 1 eval "$1" && stays_still && on 1 fails pings node0 0.3 || status=$?
	[ -z "$program" ] || { kill -9 "$program"; wait "$program"; }
	on 1 eval "$2" && on 1 retry 60 pings node0 1 && return $status
}

# connects SERVER CLIENT SECONDS: a new connection between those nodes.
connects() {
	local server='' status=0

	service=$((service + 1))
	if [ "$NODE" = "$1" ]; then
		rping -s -p $service -C 1 &
		server=$!
	fi
	on "$1" retry 60 listening &&
		on "$2" timeout -s KILL "$3" \
			rping -c -a "$(address "node$1")" -p $service -C 1 -V || status=$?
	[ -z "$server" ] || { kill -9 $server; wait $server; }
	return $status
}

no_new_connection() {
	local status=0

	connects 0 1 60 && on 1 lab partition 0 && fails connects 0 1 2 &&
		{ [ "$NODES" = 2 ] || connects 1 2 60; } || status=$?
	on 1 lab heal && on 1 retry 60 pings node0 1 && connects 0 1 60 && return $status
}

silent_port_is_active() {
	lab-ctl port down --silent node1 && is_active
}

counts_words() {
	local before

	before=$(cat "$port/counters/port_xmit_data") &&
		pair "rping -s -C 10 -S 4096" "rping -c -a $(address node0) -C 10 -S 4096" &&
		[ "$(cat "$port/counters/port_xmit_data")" -ge $((before + 10 * 4096 / 4)) ] &&
		lacks '[^0-9]' cat "$port"/counters/*
}

# reports_speed GBPS TEXT
reports_speed() {
	lab-ctl port speed node1 "$1" && prints "^$1 Gb/sec \($2\)" cat "$port/rate" || return
	if [ "$LAB_TRANSPORT" = ib ]; then
		prints "Rate: $1\$" ibstat &&
			prints "LinkWidthActive:\.*${2% *}" smpquery -D portinfo 0 1
	else
		prints "Speed: ${1}000Mb/s" ethtool "$RDMA_NETDEV"
	fi
}

changes_speed() {
	reports_speed 25 '1X EDR' && reports_speed 400 '4X NDR' && reports_speed 100 '4X EDR' &&
		exits 1 'a speed is 10, 25' lab-ctl port speed node1 7
}

if [ "$LAB_TRANSPORT" != ib ]; then
	check "an interface that is down carries no RDMA" \
		stops_traffic "ip link set $RDMA_NETDEV down" lab-link
fi
check "nor does a pulled cable" stops_traffic "lab-ctl port down node1" "lab-ctl port up node1"
check "nor a silent port, which stays active" \
	stops_traffic silent_port_is_active "lab-ctl port up node1"
check "a partition stops RDMA and IP" stops_traffic "lab partition node0" "lab heal"
check "no new connection crosses it" no_new_connection
check "a node cannot be in two groups" on 1 exits 1 'node1 is in two groups' lab partition 0,1 1
if [ "$NODES" = 2 ]; then
	check "the counters that monitoring reads follow the traffic" counts_words
fi
check "the speed can change" on 1 changes_speed
