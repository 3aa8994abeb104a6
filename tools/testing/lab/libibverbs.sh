#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Debian's other releases of libibverbs find the device, and `make provider` builds for them.
# A program whose library finds no provider fails the lab, even if the program itself succeeds.
# lab: --nodes 1
# timeout: 900
. tools/testing/lib/rdma-core.sh
unset MAKEFLAGS MAKELEVEL

work=$RELEASES/work
rm -rf "$work" && mkdir -p "$work" || exit
system=$(realpath /usr/lib/*/libibverbs.so.1)
libraries=${system%/*}

node() {
	lab exec 0 -- "$@" </dev/null
}

# in_suite SUITE PROGRAM [VARIABLE=VALUE...]: run PROGRAM on that suite's libibverbs and glibc.
in_suite() {
	local path=$RELEASES/$1$libraries

	node env "${@:3}" "$path/ld-linux-x86-64.so.2" --library-path "$path" "/usr/local/bin/$2"
}

# make_provider SOURCE-SUITE HEADERS-SUITE LIBRARY-SUITE
make_provider() {
	make -s -j"$(nproc)" provider O="$work/$1" RDMA_CORE_SRC="$RELEASES/$1/src" \
		CPPFLAGS="-I$RELEASES/$2/usr/include" LDFLAGS="-L$RELEASES/$3$libraries -Wl,--as-needed"
}

# own_provider SUITE: with nothing of the lab's provider in reach.
own_provider() {
	local status=0

	make_provider "$1" "$1" "$1" && node mv /etc/libibverbs.d/verbena.driver /tmp || return
	prints "works with $RELEASES/$1/" in_suite "$1" every-verb \
		RDMAV_DRIVERS="$work/$1/provider/libverbena" || status=$?
	node mv /tmp/verbena.driver /etc/libibverbs.d && return $status
}

# altered NAME SED-SCRIPT: a copy of the root's libibverbs, with other strings of the same length.
altered() {
	LC_ALL=C sed "$2" "$system" >"$work/$1"
}

# noticed REGEX COMMAND...: COMMAND succeeds without a device, and the lab then fails, once.
noticed() {
	prints "0 of 1" node "${@:2}" && exits 1 "$1" lab check && lab check
}

build_static() {
	gcc -o "$work/static" -xc - -static -libverbs -lnl-route-3 -lnl-3 -DRDMA_STATIC_PROVIDERS=none <<-'EOF'
		#include <stdio.h>
		#include <infiniband/verbs.h>
		int main(void)
		{
			int count = 0;

			ibv_get_device_list(&count);
			return printf("%d of 1\n", count) < 0;
		}
	EOF
}

check "the root's own, with no environment" prints "works with $system" \
	node env -i /usr/local/bin/every-verb
check "as an ordinary user" node setpriv --reuid 65534 --regid 65534 --clear-groups every-verb

# Debian 12 has rdma-core 44 and glibc 2.36. Its next release has rdma-core 65.
for suite in bookworm forky; do
	check "$suite: its packages" debian_rdma_core $suite || exit
	check "$suite: the lab's provider" noted "works with $RELEASES/$suite/.*" \
		in_suite $suite every-verb
	check "$suite: verbena-check" in_suite $suite verbena-check
	check "$suite: make provider" own_provider $suite
done
check "a source that is not the library's is named" exits 2 "is rdma-core 44, but .* release 6" \
	make_provider bookworm bookworm forky
check "a source that is not the headers' is named" exits 2 "is rdma-core 44, but its verbs.h" \
	make_provider bookworm forky bookworm

# A wheel's copy has another name, and reads no configuration of the system's.
altered libibverbs-0a1b2c.so.1 's|libibverbs\.so\.1|libibverbs-a.so|; s|/etc/libibverbs|/not/libibverbs|'
check "through dlopen" prints "1 of 1" node dlopen-verbs libibverbs.so.1
check "a renamed copy" prints "1 of 1" node dlopen-verbs "$work/libibverbs-0a1b2c.so.1"
check "two releases in one process" prints "2 of 2" \
	node dlopen-verbs "$RELEASES/forky$libraries/libibverbs.so.1" "$work/libibverbs-0a1b2c.so.1"
check "a child of fork() that lists the devices again" node python3 -c 'if True:
	import ctypes, os, threading
	devices = lambda: ctypes.CDLL("libibverbs.so.1").ibv_get_device_list(None)
	devices()
	threading.Thread(target=devices).start() if os.fork() else devices()'
check "none of those is taken for a failure" lab check

altered libibverbs-future.so 's/-rdmav34/-rdmav77/g'
check "an unknown ABI fails the lab" noticed "dlopen-verbs cannot use the device: .* ABI 77" \
	dlopen-verbs "$work/libibverbs-future.so"
check "so does a private copy with no environment" noticed "dlopen-verbs .* found no provider" \
	env -i /usr/local/bin/dlopen-verbs "$work/libibverbs-0a1b2c.so.1"
check "a static program builds" build_static
check "so does a static libibverbs" noticed "static cannot use .* found no provider" "$work/static"
check "and a run" exits 1 "node0: static cannot use the device" \
	lab run --nodes 1 -- "$work/static"
