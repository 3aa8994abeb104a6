#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# ShellCheck, on every shell script.
# quick: none
# timeout: 900
. tools/testing/lib/lint.sh

choose() {
	shell_scripts
}

lint() {
	xargs -n 16 -P "$(nproc)" shellcheck --external-sources --format=gcc <<<"$*"
}

# With no suffix, so that only its first line shows what it is.
plant() {
	# shellcheck disable=SC2016
	write_file scripts/planted '#!/bin/bash' 'rm $1'
}

run_linter 'planted:2:.*SC2086' "$@"
