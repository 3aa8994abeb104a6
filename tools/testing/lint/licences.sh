#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Every source file names the project's licences.
# quick: none
. tools/testing/lib/lint.sh

choose() {
	local files

	files=$(cat)
	{
		grep -E '\.([chS]|mk|rst)$|(Makefile|Kbuild|Kconfig)$' <<<"$files"
		shell_scripts <<<"$files"
		python_scripts <<<"$files"
	} | sort -u
}

lint() {
	local file status=0

	for file; do
		grep -q 'SPDX-License-Identifier: .*GPL-2.0.* OR BSD-2-Clause' "$file" && continue
		echo "$file: no licence line"
		status=1
	done
	return $status
}

plant() {
	write_file scripts/planted '#!/bin/sh' true
}

run_linter 'planted: no licence line' "$@"
