# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For tests of the local bus, with both ends on one node. None of these is a barrier.

# shellcheck source=tools/testing/lib/nvmeof.sh
. "${BASH_SOURCE[0]%/*}/nvmeof.sh"

# service JQ-FILTER: print a part of the service's status. It fails for false and null.
service() {
	verbena status --json | jq -e "$1"
}

# port_is DEVICE STATE [PREFIX...]
port_is() {
	prints "state $2 " "${@:3}" rdma link show "$1/1"
}

has_no_link() {
	lacks "^link $1/" rdma link show
}

# gid_index DEVICE ADDRESS [PREFIX...]: the index of a device's GID for an address.
gid_index() {
	"${@:3}" ibv_devinfo -v -d "$1" | sed -nE "s/.*GID\[ *([0-9]+)\]:\s*(::ffff:)?$2, .*/\1/p" |
		grep -m 1 .
}

# both SERVER CLIENT: run two command lines, the second once the first listens. Both must succeed.
# $SERVER_IN and $CLIENT_IN, if set, name their network namespaces.
both() {
	local in_server=${SERVER_IN:+ip netns exec $SERVER_IN} limit=${PAIR_TIMEOUT:-60}
	local before server status=0

	before=$(listeners_in "$in_server")
	eval "exec $in_server timeout $limit $1" &
	server=$!
	retry 60 has_new_listener "$in_server" "$before" $server &&
		eval "${CLIENT_IN:+ip netns exec $CLIENT_IN} timeout $limit $2" || status=$?
	[ $status = 0 ] || kill $server 2>/dev/null
	wait $server && return $status
}

listeners_in() {
	{ $1 cat /proc/net/tcp /proc/net/tcp6; $1 rdma resource show cm_id; } | grep -cE ' 0A |LISTEN'
	return 0
}

has_new_listener() {
	[ "$(listeners_in "$1")" -gt "$2" ] || ! kill -0 "$3"
}

# rping_to ADDRESS: verified READs and WRITEs of several packets each.
rping_to() {
	both "rping -s -V -C 5 -S 20001 -a $1" "rping -c -V -C 5 -S 20001 -a $1"
}

# logs REGEX COMMAND...: COMMAND fails, and the kernel's log says why.
logs() {
	local mark="mark $RANDOM$RANDOM"

	echo "$mark" >/dev/kmsg
	fails "${@:2}" && dmesg | sed -n "/$mark/,\$p" | grep -E "$1"
}

nvmeof_is_live() {
	grep -qx live /sys/class/nvme/nvme*/state
}

nvmeof_is_connecting() {
	prints 'type RC state INIT' rdma resource show qp
}

# The rule loses nvme-rdma's connection request, and goes with the engine. The target must listen on
# 0.0.0.0, to outlive the device.
resets_during_reconnect() {
	local controller=(/sys/class/nvme/nvme*)

	verbena fault add "$RDMA_DEV" drop --qp 1 || return
	echo 1 >"${controller[0]}/reset_controller" &
	retry 60 nvmeof_is_connecting && verbena restart && retry 120 nvmeof_is_live &&
		lacks 'Removing ctrl|has not released' dmesg
}
