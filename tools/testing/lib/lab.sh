# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For the tests of the lab itself. They work as a user would, in a directory of their own, and
# $top is a directory above it that the guests do not see.

# shellcheck source=tools/testing/lib/tap.sh
. "${BASH_SOURCE[0]%/*}/tap.sh"

export tree=$PWD
top=$(mktemp -d)
trap 'lab down 2>/dev/null; rm -rf "$top"' EXIT
mkdir "$top/my work, here"
cd "$top/my work, here" || exit

# gives TEXT COMMAND...: COMMAND succeeds and prints exactly that.
gives() {
	local output

	output=$("${@:2}") && diff <(echo "$1") <(echo "$output")
}

# kept STATUS COMMAND...: COMMAND must end with STATUS. `shown` then looks at its output.
kept() {
	exits "$1" '' "${@:2}" >"$top/output" || { cat "$top/output"; return 1; }
}

shown() {
	prints "$1" cat "$top/output"
}

sorted() {
	"$@" | sort
}
