#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The linters. Arguments choose among them, as in `scripts/in-root tools/testing/lint.sh checkpatch`.
# lab: none
# timeout: 1800
cd /verbena || exit
. tools/testing/lib/tap.sh

jobs=$(nproc)

files() {
	find "${@:-.}" \( -name .git -o -name build -o -name __pycache__ \) -prune -o -type f -print |
		sed 's|^\./||' | sort
}

kernel_half() {
	files drivers include kunit samples tools/testing/modules | grep '\.[ch]$'
}

# scripts SUFFIX INTERPRETER: the files in one language.
scripts() {
	{
		files | grep "\.$1$"
		files | xargs awk "FNR == 1 && /^#!.*$2/ { print FILENAME } { nextfile }"
	} | sort -u
}

linux_source() {
	PYTHONPATH=scripts python3 -c 'from labkit import kernels; print(kernels.source())'
}

# silent COMMAND...: for tools that warn and still succeed.
silent() {
	local output

	output=$("$@" 2>&1) && [ -z "$output" ] && return
	echo "$output"
	return 1
}

lint_licences() {
	files | grep -E '\.([chS]|sh|py|mk|rst)$|(Makefile|Kbuild|Kconfig)$' |
		cat - <(scripts sh sh) <(scripts py python) | sort -u |
		silent xargs grep -L 'SPDX-License-Identifier: .*GPL-2.0.* OR BSD-2-Clause'
}

# checkpatch cannot read lists that are macros, or __has_include.
misread='(_trace\.h|_counters\.[ch]):.*:(COMPLEX_MACRO|MACRO_ARG_[A-Z]+|TRAILING_SEMICOLON):'
misread+='|_compat\.h:.*:SPACING:.*[<>/]'

lint_checkpatch() {
	local linux

	linux=$(linux_source) || return
	# Seeing a repository, it would take ours for the kernel's and look for licences in it.
	! kernel_half | GIT_DIR=none xargs -n 4 -P "$jobs" "$linux/scripts/checkpatch.pl" \
		--root="$linux" --strict --terse --no-summary --show-types --file 2>&1 | grep -vE "$misread"
}

lint_kernel_doc() {
	local linux

	linux=$(linux_source) || return
	kernel_half | silent xargs "$linux/tools/docs/kernel-doc" -none -Wall
}

# Our files only: sparse also has complaints about the kernel's headers.
warnings_for() {
	local output

	output=$(make -s -k -j"$jobs" modules O="build/lint/$1" KDIR="$2" W=1 C=2 \
		CF=-D__CHECK_ENDIAN__ CONFIG_DEBUG_INFO_BTF_MODULES= KCFLAGS=-Werror 2>&1) ||
		{ echo "$output"; return 1; }
	! grep -E '(warning|error):|^WARNING' <<<"$output" | grep -vE '^/(usr/src|cache)/'
}

lint_modules() {
	warnings_for lts "/lib/modules/$(cat /var/lib/lab/lts)/build" &&
		warnings_for latest "/lib/modules/$(cat /var/lib/lab/latest)/build"
}

lint_clang_tidy() {
	make -s -k -j"$jobs" adapter provider check-tool O=build/lint CC=/verbena/scripts/tidy-cc \
		LAYOUT= &&
		scripts/tidy-cc -D_GNU_SOURCE -fsyntax-only scripts/guest/agent.c
}

# Without the path analysis, which takes every failed assertion to return.
lint_clang_tidy_tests() {
	local flags

	read -ra flags < <(pkgconf --cflags json-c mpi-c)
	files tools/testing | grep '\.c$' | grep -v /modules/ | xargs -P "$jobs" -I{} \
		clang-tidy --quiet --checks='-clang-analyzer-*' --header-filter=tools/testing {} -- \
		-std=gnu11 -D_GNU_SOURCE -w -Itools/include -Iinclude{,/uapi} -Itools/adapter \
		-Itools/testing/{host,guest/verbs} "${flags[@]}" \
		2> >(grep -v 'warnings\? generated')
}

lint_layers() {
	tools/testing/lint-layers
}

lint_shellcheck() {
	scripts sh 'sh\>' | xargs -n 16 -P "$jobs" shellcheck --external-sources --format=gcc
}

lint_flake8() {
	scripts py python | xargs flake8
}

lint_mypy() {
	scripts py python | grep -v '^tools/testing/\(guest\|lab\)/' | MYPYPATH=scripts xargs mypy
}

[ $# != 0 ] || set -- licences checkpatch kernel_doc modules clang_tidy clang_tidy_tests layers \
	shellcheck flake8 mypy
status=0
for linter; do
	check "$linter" "lint_$linter" || status=1
done
exit "$status"
