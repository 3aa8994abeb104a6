#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# sparse, and the compiler with W=1, on the modules for the two kernels of `make test`. Linux 7.3
# needs a newer sparse than Debian has, so it gets the compiler alone.
# quick: none
# timeout: 900
. tools/testing/lib/lint.sh

choose() {
	kernel_sources
}

lint() {
	local status=0

	builds_cleanly lts W=1 C=2 CF=-D__CHECK_ENDIAN__ || status=1
	builds_cleanly latest W=1 && return $status
}

plant() {
	plant_module '__le32 planted(u32 x) { return x; }'
}

run_linter 'lts: .*planted.c.*incorrect type
latest: .*planted.c.*no previous prototype' "$@"
