#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Valkey, which Debian builds without RDMA, serves its own benchmark over RDMA.
# soak:
# soak: --strict
# timeout: 1800
# shellcheck disable=SC2016
. tools/testing/lib/host.sh

valkey=$PWD/build/valkey

build_valkey() {
	[ ! -x "$valkey/tree/src/valkey-benchmark" ] || return 0
	rm -rf "$valkey" && mkdir "$valkey" && PYTHONPATH=scripts python3 - "$valkey" <<-'END' || return
		import sys
		from pathlib import Path
		from labkit import archive
		with archive.apt("forky", sources=True) as apt:
		    apt("source", "--download-only", "--tar-only", "valkey", cwd=Path(sys.argv[1]))
	END
	tar -C "$valkey" -xf "$valkey"/*.orig.tar.* --one-top-level=tree --strip-components=1 &&
		env -u MAKEFLAGS make -s -j"$(nproc)" -C "$valkey/tree" BUILD_RDMA=yes MALLOC=libc \
			OPTIMIZATION=-O0
}

client() {
	lab exec 1 -- "$valkey/tree/src/$1" --rdma -h 192.168.77.1 "${@:2}" </dev/null
}

serve() {
	lab exec 0 -- lab-daemon "$valkey/tree/src/valkey-server" --port 0 --save '' --daemonize yes \
		--protected-mode no --rdma-bind 192.168.77.1 --rdma-port 6379 </dev/null &&
		retry 30 prints PONG client valkey-cli ping
}

benchmark() {
	client valkey-benchmark -q -c 4 -n 5000 -d "$1" -t set,get,incr,lpush
}

check "it builds" build_valkey || exit
check "the server answers" serve || exit
check "small values" timed "20,000 requests of 64 B" benchmark 64
check "large values" timed "20,000 requests of 16 KiB" benchmark 16384
check "no request was lost" prints '^10000$' client valkey-cli get counter:__rand_int__
check "they went over RDMA" total_exceeds rx_bytes $((200 << 20))
