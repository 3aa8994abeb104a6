#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A module outside the checkout builds against the installed helpers, and runs without the driver.
# lab: --device rxe --share /tmp
# timeout: 1200
. tools/testing/lib/tap.sh
unset MAKEFLAGS MAKELEVEL

work=$(mktemp -d /tmp/consumer.XXXXXX)
trap 'rm -r "$work"' EXIT
release=$(cat /var/lib/lab/lts)

build_helpers() {
	local source

	make -s install PARTS=cm DESTDIR="$work" PREFIX=/usr O="$work/build" && mkdir "$work/dkms" ||
		return
	source=("$work"/usr/src/verbena-cm-*)
	dkms build --dkmstree "$work/dkms" --sourcetree "$work/usr/src" -k "$release" \
		--directive sign_file=none -m verbena-cm -v "${source[0]##*-}"
}

build_consumer() {
	mkdir "$work/consumer" && cp samples/verbena_pingpong.c "$work/consumer/outsider.c" &&
		printf 'include %s\nobj-m += outsider.o\n' "$work/usr/share/verbena-cm/consumer.mk" \
			>"$work/consumer/Kbuild" &&
		make -s -C "/lib/modules/$release/build" M="$work/consumer" DKMS_TREE="$work/dkms"
}

run_consumer() {
	local server

	lab exec all -- insmod "$work"/dkms/verbena-cm/*/"$release"/*/module/verbena_cm.ko* || return
	lab exec 0 -- insmod "$work/consumer/outsider.ko" listen=0.0.0.0 &
	server=$!
	retry 60 prints LISTEN lab exec 0 -- rdma resource show cm_id &&
		lab exec 1 -- insmod "$work/consumer/outsider.ko" connect=192.168.77.1 rounds=10 &&
		wait $server && prints "outsider: data verified" lab exec 1 -- dmesg
}

check "DKMS builds the installed helpers" timed DKMS build_helpers || exit
check "a consumer builds against the header and the symbol versions" \
	timed kbuild build_consumer || exit
check "it runs on Soft-RoCE" timed running run_consumer
check "verbena.ko was never loaded" lab exec all -- test ! -e /sys/module/verbena
