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

	# The e makes warnings errors, even those that our code draws from within the kernel's headers.
	builds_cleanly lts W=1e C=2 CF=-D__CHECK_ENDIAN__ || status=1
	builds_cleanly latest W=1 && return $status
}

# sparse sees only a file that compiles, so the prototype is missing on the newer kernel alone.
plant() {
	plant_module '#include <linux/version.h>' '#if LINUX_VERSION_MAJOR < 7' \
		'__le32 planted(u32 x);' '#endif' '__le32 planted(u32 x) { return x; }'
}

run_linter 'lts: .*planted.c.*incorrect type
latest: .*planted.c.*no previous prototype' "$@"
