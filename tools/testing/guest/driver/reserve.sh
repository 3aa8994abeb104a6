#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A user who takes every object cannot keep the kernel from connecting, and a cgroup limits users.
# lab: --card tools/testing/guest/driver/small-card.txt --transport {roce,iwarp}
# soak: --memory 4G
# timeout: 1800
. tools/testing/lib/driver.sh

log=/tmp/take-everything
cgroups=/tmp/cgroups

holding_or_gone() {
	grep -q holding $log || fails kill -0 "$taker"
}

start_taker() {
	: >$log
	take-everything >$log 2>&1 &
	taker=$!
	retry 1500 holding_or_gone && prints holding cat $log
}

stop_taker() {
	kill "$taker" && fails wait "$taker"
}

# got KIND...: exactly as many as are advertised, and then ENOMEM.
got() {
	local kind

	for kind; do
		prints "^$kind: ([0-9]+) of \\1: Cannot allocate memory" cat $log || return
	done
}

takes_all() {
	local last=groups

	[ "$LAB_TRANSPORT" != iwarp ] || last=listeners
	start_taker && got CQs QPs SRQs keys $last &&
		{ got PDs || prints '^PDs: 1048576 of 16777216' cat $log; }
}

all_take_all() {
	takes_all
	agree $?
}

verify() {
	fio_verify "$NVME_DISK" --size=1M
}

disk_works() {
	on 0 nvmeof_export && on 1 nvmeof_connect && on 1 verify &&
		on 1 nvmeof_disconnect && on 0 nvmeof_unexport
}

all_comes_back() {
	stop_taker && takes_all && stop_taker
}

make_cgroup() {
	mkdir -p $cgroups && mount -t cgroup2 none $cgroups &&
		write +rdma $cgroups/cgroup.subtree_control && mkdir $cgroups/limited
}

in_cgroup() {
	(write $BASHPID $cgroups/limited/cgroup.procs && exec "$@")
}

cgroup_limits_objects() {
	write "$RDMA_DEV hca_handle=4 hca_object=15" $cgroups/limited/rdma.max &&
		prints '^PDs: 15 of .*: Resource temporarily unavailable' in_cgroup take-everything &&
		prints 'hca_handle=0 hca_object=0' cat $cgroups/limited/rdma.current
}

cgroup_limits_contexts() {
	write "$RDMA_DEV hca_handle=0" $cgroups/limited/rdma.max &&
		prints 'Failed to open' in_cgroup ibv_devinfo && prints PORT_ACTIVE ibv_devinfo
}

remove_cgroup() {
	rmdir $cgroups/limited && umount $cgroups
}

check "nobody gets as many of each object as are advertised, and no more" all_take_all
check "NVMe-oF listens, connects and verifies all the same" disk_works
check "a process that ends gives everything back" all_comes_back
check "make an rdma cgroup" make_cgroup
check "it limits a user's objects" cgroup_limits_objects
check "it limits a user's contexts" cgroup_limits_contexts
check "remove it" remove_cgroup
