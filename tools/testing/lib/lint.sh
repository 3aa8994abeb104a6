# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The frame of each script in lint/. Such a script defines three functions and calls run_linter:
#
#   choose         copies to its output those file names on its input that the linter is for
#   lint FILE...   fails if it finds a fault
#   plant          adds a fault to the tree that it is in, and prints the faulty file's name

# shellcheck source=tools/testing/lib/tap.sh
. "${BASH_SOURCE[0]%/*}/tap.sh"
set -o pipefail
# The same tree, at a path with no space in it.
cd /verbena || exit

all_files() {
	find . \( -name .git -o -name build -o -name __pycache__ \) -prune -o -type f -printf '%P\n' | sort
}

kernel_sources() {
	grep -E '^(drivers|include|kunit|samples|scripts/guest/modules|tools/testing/modules)/.*\.[ch]$'
}

# scripts_in SUFFIX INTERPRETER: the files with that suffix, or whose #! line names INTERPRETER.
scripts_in() {
	local file line pattern="^#!.*[/ ]($2)( |\$)"

	while read -r file; do
		line=
		read -r line <"$file"
		[[ $file != *.$1 && ! $line =~ $pattern ]] || echo "$file"
	done
}

shell_scripts() {
	scripts_in sh '(ba|da)?sh'
}

python_scripts() {
	scripts_in py 'python3?'
}

linux_source() {
	PYTHONPATH=scripts python3 -c 'from labkit import kernels; print(kernels.source())'
}

# builds_cleanly KERNEL SETTING...: the lab's own build of the modules for Debian's KERNEL, with
# those settings of kbuild's. Only our files count, since the kernel's headers draw warnings too.
builds_cleanly() {
	local output

	# The lab builds /verbena, and this may be a copy with a planted fault.
	output=$(unshare --mount sh -ec 'mount --bind . /verbena; exec "$@"' sh \
		env PYTHONPATH=scripts python3 -c 'import sys; from labkit import build, kernels
build.modules(kernels.debian(sys.argv[1]), sys.argv[2:])' "$@" 2>&1) || { echo "$output"; return 1; }
	# kbuild skips a sparse that is too old for the kernel, with only a remark.
	output=$(grep -E '(warning|error):|^WARNING|C=2 specified' <<<"$output" |
		grep -vE '^/(usr/src|cache)/|the compiler differs' | sed "s/^/$1: /")
	echo "$output"
	[ -z "$output" ]
}

# plant_module LINE...: for `plant`. It is the only module, so that it builds quickly.
plant_module() {
	rm -r drivers kunit samples/* tools/testing/modules
	echo 'obj-m += planted.o' >samples/Makefile
	write_file samples/planted.c '#include <linux/module.h>' "$@" 'MODULE_LICENSE("GPL");' \
		'MODULE_DESCRIPTION("x");'
}

# silent COMMAND...: for tools that warn and still succeed.
silent() {
	local output

	output=$("$@" 2>&1) && [ -z "$output" ] && return
	echo "$output"
	return 1
}

# write_file NAME LINE...: for `plant`.
write_file() {
	printf '%s\n' "${@:2}" >"$1" && echo "$1"
}

# lint_chosen FILE...: lint those of the files that this linter is for. There must be some.
lint_chosen() {
	local chosen

	mapfile -t chosen < <(printf '%s\n' "$@" | choose)
	[ ${#chosen[@]} != 0 ] && lint "${chosen[@]}"
}

# finds_planted_fault REGEX: in a copy of the tree, the linter must fail with such a message,
# or with one for each line of REGEX.
finds_planted_fault() (
	local copy planted output message

	copy=$(mktemp -d) && trap 'rm -rf "$copy"' EXIT || exit
	all_files | cpio --quiet -pd "$copy" && cd "$copy" && planted=$(plant) || exit
	# Twice, because a linter that builds could be silent about what it has built before.
	for _ in 1 2; do
		output=$(fails lint_chosen "$planted" 2>&1) || { echo "$output"; exit 1; }
		while read -r message; do
			prints "$message" echo "$output" || exit
		done <<<"$1"
	done
)

# run_linter REGEX [FILE...]: lint the files. With none, lint the whole tree, and show that the
# linter works: it must report the planted fault with a message that matches REGEX.
run_linter() {
	local name files status=0

	name=$(basename "$0" .sh)
	if [ $# -gt 1 ]; then
		[ -z "$(printf '%s\n' "${@:2}" | choose)" ] || check "$name" lint_chosen "${@:2}"
		return
	fi
	mapfile -t files < <(all_files)
	check "$name" lint_chosen "${files[@]}" || status=1
	check "$name reports a planted fault" finds_planted_fault "$1" && return $status
}
