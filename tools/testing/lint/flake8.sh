#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# flake8, on every Python file.
# quick: none
. tools/testing/lib/lint.sh

choose() {
	python_scripts
}

lint() {
	flake8 "$@"
}

plant() {
	write_file scripts/planted '#!/usr/bin/env python3' 'import os'
}

run_linter 'planted:2:.*F401' "$@"
