#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# mypy, on every Python file that is not a test.
# quick: none
. tools/testing/lib/lint.sh

choose() {
	python_scripts | grep -vE '^tools/testing/(guest|lab|selftest|install)/|/test_[^/]*$'
}

lint() {
	MYPYPATH=scripts mypy "$@"
}

plant() {
	write_file scripts/planted.py 'number: int = "text"'
}

run_linter 'planted.py:1: error' "$@"
