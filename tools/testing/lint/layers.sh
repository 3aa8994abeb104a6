#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# No layer of the adapter includes a header of a layer above it.
# quick: none
. tools/testing/lib/lint.sh

choose() {
	grep '^tools/adapter/.*\.[ch]$'
}

lint() {
	tools/testing/lint/check-layers
}

plant() {
	write_file tools/adapter/base/planted.c '#include "fabric/fabric.h"'
}

run_linter 'planted.c' "$@"
