#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Everything cross-compiles for arm64, and two emulated arm64 guests run ibv_rc_pingpong through
# the native adapter. One of them then runs the host tests of the command against the arm64 adapter,
# and the other uses a link that the arm64 adapter serves.
# soak: none
# timeout: 3600
. tools/testing/lib/debian.sh

work=$(mktemp -d /cache/arm64.XXXXXX)
adapter=
trap '[ -z "$adapter" ] || kill $adapter; wait; rm -rf --one-file-system "$work"' EXIT
export VERBENA_CONTROL=$work/control.sock

release=$(sed s/amd64/arm64/ /var/lib/lab/lts)
in_cross=(scripts/env/enter "$work/cross" /proc /proc /verbena /verbena "$work" "$work"
	"$RDMA_CORE_SRC" "$RDMA_CORE_SRC" -- env -C "$work" PATH=/usr/sbin:/usr/bin)
cross_make=("${in_cross[@]}" make -s -j"$(nproc)")
cross_tools=(CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-gcc-ar
	PKG_CONFIG=aarch64-linux-gnu-pkg-config)
libraries=libdeflate0,libjson-c5,libpcap0.8t64,libseccomp2,libsystemd0

# The kernel's own packages are only unpacked, since their scripts would run arm64 programs.
make_cross_root() {
	local packages=(make python3 kmod gcc-aarch64-linux-gnu pkgconf:arm64 "$libraries"
		lib{c6,cmocka,deflate,ibverbs,json-c,seccomp,systemd}-dev:arm64 libpcap0.8-dev:arm64
		"linux-headers-${release%-*}-common" "linux-kbuild-${release%-*}")

	bootstrap "$work/cross" --variant=apt --architectures=amd64,arm64 --skip=cleanup/apt/lists \
		--include="${packages[*]}" &&
		"${in_cross[@]}" sh -ec "apt-get install -y -t trixie-backports qemu-system-arm
			apt-get download linux-headers-$release:arm64 linux-image-$release:arm64
			dpkg -x linux-headers-*.deb /
			dpkg -x linux-image-*.deb kernel"
}

cross_compile() {
	make -s -j"$(nproc)" -C /verbena O=build/lab adapter &&
		"${cross_make[@]}" -C /verbena O="$work/build" "${cross_tools[@]}" install \
			PARTS="adapter provider" DESTDIR="$work/installed" \
			NATIVE_VERBENA=/verbena/build/lab/adapter/verbena &&
		"${cross_make[@]}" -C /verbena O="$work/build" modules ARCH=arm64 \
			CROSS_COMPILE=aarch64-linux-gnu- KDIR="/usr/src/linux-headers-$release" \
			CONFIG_DEBUG_INFO_BTF_MODULES= KCFLAGS=-Werror &&
		"${cross_make[@]}" -C /verbena/tools/testing/host O="$work/tests" "${cross_tools[@]}" \
			CFLAGS=-O1 "$work/tests/cli_test"
}

make_initrd() {
	local guest=$work/guest modules=$work/kernel/usr/lib/modules/$release
	local strip=("${in_cross[@]}" aarch64-linux-gnu-strip -g)
	local driver=build/modules/drivers/infiniband/hw/verbena

	bootstrap "$guest" --variant=extract --architectures=arm64 \
		--include=base-files,busybox-static,dash,ibverbs-utils,iproute2,libcmocka0,$libraries &&
		cp -r "$work"/installed/* "$work/tests/cli_test" "$guest" &&
		xz -dc "$modules"/kernel/drivers/infiniband/core/ib_core.ko.xz >"$guest/1.ko" &&
		xz -dc "$modules"/kernel/drivers/infiniband/core/ib_uverbs.ko.xz >"$guest/2.ko" &&
		xz -dc "$modules"/kernel/net/ipv4/udp_tunnel.ko.xz >"$guest/3.ko" &&
		xz -dc "$modules"/kernel/net/ipv6/ip6_udp_tunnel.ko.xz >"$guest/4.ko" &&
		"${strip[@]}" -o guest/5.ko "$driver/verbena.ko" &&
		"${strip[@]}" -o guest/6.ko "$driver/verbena_local.ko" &&
		xz -dc "$modules"/kernel/drivers/net/dummy.ko.xz >"$guest/7.ko" &&
		cp tools/testing/install/arm64-guest "$guest/init" &&
		(cd "$guest" && find . -path ./var -prune -o -print | cpio -o -H newc >"$work/initrd")
}

boot() {
	local attach

	eval "attach=($(verbena attach-args --memory 512M "node$1"))"
	timeout 900 "${in_cross[@]}" qemu-system-aarch64 -M virt -cpu cortex-a57 -nodefaults \
		-display none -serial stdio -no-reboot "${attach[@]}" -initrd initrd \
		-kernel "kernel/boot/vmlinuz-$release" -append "quiet panic=-1 NODE=$1" \
		</dev/null >"$work/node$1.log"
	cat "$work/node$1.log"
	grep -q '^passed on aarch64' "$work/node$1.log"
}

pingpong() {
	local server status=0

	verbena serve --port "$work/node1.sock" --port "$work/node2.sock" &
	adapter=$!
	retry 60 test -S "$VERBENA_CONTROL" || return
	boot 1 &
	server=$!
	boot 2 || status=$?
	wait $server && return $status
}

check "a cross toolchain" make_cross_root || exit
check "adapter, provider and modules build for arm64" cross_compile || exit
check "a guest's files" make_initrd || exit
check "ibv_rc_pingpong between two arm64 guests" pingpong || exit
tr -d '\r' <"$work/node2.log" | sed -En 's/^(ok|not ok) [0-9]+ - /\1 - arm64 adapter: /p' |
	tee -a "$tap_results"
check "ibv_rc_pingpong on an arm64 link" grep -q '^the link passed' "$work/node1.log"
check "the arm64 adapter passes them all" grep -q '^the adapter passed' "$work/node2.log"
