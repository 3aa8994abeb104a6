#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The adapter and the provider build with the compiler and the rdma-core of Debian's next release.
# Guests then run the verbs tests, the stock tools and rdma-core's suite from that release.
# soak: none
# timeout: 3600
. tools/testing/lib/debian.sh

SUITE=forky
root=$(mktemp -d /cache/next.XXXXXX)
image=build/next-debian.img
trap 'rm -rf --one-file-system "$root" $image' EXIT
in_next=(scripts/env/enter "$root" /dev /dev /proc /proc /verbena /verbena --
	env -C /usr/src PATH=/usr/sbin:/usr/bin)

make_root() {
	local packages=(gcc make dpkg-dev pkgconf python3 python3-pyverbs iproute2 jq
		ibverbs-utils perftest rdmacm-utils
		lib{c6,deflate,ibverbs,json-c,pcap0.8,seccomp,systemd}-dev)

	bootstrap "$root" --variant=apt --include="${packages[*]}" &&
		sources >"$root/etc/apt/sources.list" &&
		"${in_next[@]}" sh -ec 'apt-get update; apt-get source --tar-only rdma-core
			tar -xf rdma-core_*.orig.tar.*z --one-top-level=rdma-core --strip-components=1
			python3 -m compileall -q rdma-core/tests
			rm /etc/libibverbs.d/*'
}

build() {
	"${in_next[@]}" make -s -j"$(nproc)" -C /verbena O=/usr/src/build install PREFIX=/usr \
		PARTS="adapter provider" RDMA_CORE_SRC=/usr/src/rdma-core
}

# The tests' programs are the lab's own, so they take their cmocka along.
make_image() {
	make -s -j"$(nproc)" -C tools/testing -f programs.mk O="$root/usr/local/bin" &&
		cp /usr/lib/*/libcmocka.so.0 "$root/usr/lib" &&
		mkfs.erofs --quiet $image "$root"
}

# Run by the guests. Their barriers need the lab's agent.
enter_and_test() {
	local run=(chroot /mnt env -C /verbena PATH=/usr/local/bin:/usr/sbin:/usr/bin:/tmp)
	local tests=tools/testing/guest path suite

	mount -t erofs -o ro "$1" /mnt && cp -d /usr/local/bin/lab-* /tmp &&
		mount --bind . /mnt/verbena || return
	for path in /dev /etc/hosts /proc /run /sys /tmp; do
		mount --rbind $path /mnt$path || return
	done
	# The tests of the lab's own release. One has a new name there, and the buffer tests are new.
	mapfile -t suite < <(env -C /usr/src/rdma-core/tests grep -ro --include='*.py' 'def test_\w*' |
		sed 's/\.py:def /[.].*[.]/; s/zero_length$/zero_size/; s/$/$/')
	"${run[@]}" $tests/verbs/verbs.sh && "${run[@]}" $tests/main/stock-tools.sh &&
		"${run[@]}" $tests/main/perftest.sh &&
		"${run[@]}" $tests/rdma-core/suite.py "${suite[@]}" 'test_buf_(rc|ud)_'
}

check "a root of $SUITE" make_root || exit
"${in_next[@]}" dpkg-query -W gcc libibverbs1 | sed 's/^/# /'
check "the adapter and the provider build" build || exit
check "a disk for the guests" make_image || exit
lab run --timeout 1500 -- bash -c "$(declare -f enter_and_test); enter_and_test $image"
