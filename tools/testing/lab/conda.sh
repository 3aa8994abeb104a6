#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# conda-forge's builds of libibverbs find the device, and its UCX moves RDMA with no option.
# lab:
# timeout: 900
. tools/testing/lib/rdma-core.sh

if [ -z "$micromamba" ]; then
	skip "conda-forge's rdma-core and UCX" "micromamba is not installed on this machine"
	plan
	exit
fi

every_verb() {
	lab exec 0 -- env LD_LIBRARY_PATH="$1" every-verb </dev/null
}

release_works() {
	conda_environment "conda-$1" --no-deps "rdma-core=$1" &&
		prints "works with $RELEASES/conda-$1/lib/libibverbs.so.1.[0-9]+.$1" \
			every_verb "$RELEASES/conda-$1/lib"
}

# Release 63 with one symbol version hidden passes for 61, whose context is smaller.
unknown_layout_is_refused() {
	local fork=$RELEASES/fork

	mkdir -p "$fork" && LC_ALL=C sed 's/IBVERBS_1\.16/IBVERBS_1.96/g' \
		"$RELEASES/conda-63/lib/libibverbs.so.1" >"$fork/libibverbs.so.1" || return
	exits 1 "Operation not supported" every_verb "$fork" &&
		exits 1 "$fork/libibverbs.so.1 has private structures unlike" lab check
}

ucx_moves_rdma() {
	local before moved

	before=$(total tx_bytes) &&
		lab exec all -- Documentation/recipes/conda-ucx.sh "$RELEASES/ucx" || return
	moved=$(($(total tx_bytes) - before))
	note "$moved bytes went over RDMA"
	[ $moved -ge $((32 << 20)) ]
}

# All that conda-forge has from 39 on.
for release in 53 54 55 56 57 59 60 61 63 64 65; do
	check "rdma-core $release" release_works $release
done
check "a layout that the provider does not know is refused" unknown_layout_is_refused
check "UCX installs" conda_environment ucx ucx || exit
check "the recipe moves its 32 MiB over RDMA" ucx_moves_rdma
