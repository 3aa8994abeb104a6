#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A build or an installation that is cut short must not count as finished.
# quick: none
# shellcheck disable=SC2016
. tools/testing/lib/tap.sh

top=$(mktemp -d)
trap 'rm -rf "$top" build/lab/selftest-$$*' EXIT
echo source >"$top/source"
# With KILL set, the "linker" dies with half of its output written, and takes the lab along.
cat >"$top/Makefile" <<END
program: $top/source
	echo half >\$@; [ -z "\$(KILL)" ] || kill -KILL 0; echo whole >\$@
END

refresh() {
	PYTHONPATH=scripts setsid --wait python3 -c 'import sys
from labkit import build, cache
name, top = sys.argv[1:]
out = build.refresh(name, f"{top}/source", lambda out: cache.run("make", "-f", f"{top}/Makefile", cwd=out))
print((out / "program").read_text())' selftest-$$ "$top"
}

killed_build() {
	KILL=1 fails refresh && grep -x half build/lab/selftest-$$/program
}

gone() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# Like dpkg, the step ignores SIGINT.
interrupted_step() {
	local job status=0

	set -m
	bash -ec '. scripts/env/common.sh
		step installing sh -c "trap \"\" INT; sleep 600 & echo \$! >$0/pid; wait"
		touch "$0/went-on"' "$top" &
	job=$!
	set +m
	retry 60 test -s "$top/pid" || return
	kill -INT -- -$job
	retry 60 gone "$(<"$top/pid")" || { kill "$(<"$top/pid")"; return 1; }
	wait $job || status=$?
	[ $status != 0 ] && [ ! -e "$top/went-on" ]
}

check "a build is killed while it links" killed_build
check "the next one links again" prints '^whole$' refresh
check "Ctrl-C stops an installation, and fails" interrupted_step
