#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# make install and make uninstall, the files that they handle, and make htmldocs.
# lab: none
# timeout: 900
cd /verbena || exit
. tools/testing/lib/tap.sh

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
stage="$work/a stage"
prefix=$stage/opt/v

run_make() {
	make -s -j"$(nproc)" O=build/lab DESTDIR="$stage" PREFIX=/opt/v "$@"
}

installed() {
	(cd "$stage" && find . -type f | sort)
}

all_is_filled_in() {
	fails grep -rIE '@[A-Z]+@' "$stage" &&
		grep -q '^ExecStart=/opt/v/bin/verbena ' "$prefix/lib/systemd/system/verbena.service" &&
		ls "$stage$(cut -d' ' -f2 "$stage/etc/libibverbs.d/verbena.driver")"-rdmav*.so
}

# completes WORD WORDS...: WORD is offered for the last of WORDS.
completes() {
	local COMP_WORDS=("$prefix/bin/verbena" "${@:2}") COMP_CWORD=$(($# - 1)) COMPREPLY

	# shellcheck source=packaging/verbena.bash
	. "$prefix/share/bash-completion/completions/verbena"
	_verbena "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	[[ " ${COMPREPLY[*]} " == *" $1 "* ]]
}

# With every example switched on, but for those that need a group or a TAP device.
serves_its_configuration() {
	local server status=0

	sed -E "s|^#([a-z])|\1|; s|/run/verbena|$work|; s|,group=kvm||; /^uplink/d" \
		"$stage/etc/verbena/verbena.conf" >"$work/conf"
	export VERBENA_CONTROL=$work/control.sock
	"$prefix/bin/verbena" serve --config "$work/conf" &
	server=$!
	retry 60 test -S "$VERBENA_CONTROL" && completes vm4 port down v || status=$?
	kill $server && wait $server && return $status
}

edits_are_kept() {
	echo verbose >>"$stage/etc/verbena/verbena.conf" && run_make install && run_make uninstall &&
		[ "$(installed)" = ./etc/verbena/verbena.conf ] &&
		grep -qx verbose "$stage/etc/verbena/verbena.conf"
}

check "make install" run_make install || exit
check "only /etc is outside PREFIX" fails grep -vE '^\./(etc|opt/v)/' <(installed)
check "paths are filled in" all_is_filled_in
check "the manual page has the options" grep -qF 'stall\-limit' "$prefix/share/man/man1/verbena.1"
check "commands are completed" completes attach-args att
check "options are completed" completes --prometheus status --p
check "the configuration works, and its ports are completed" serves_its_configuration
check "an unknown part is refused" prints "not nonsense" run_make install PARTS=nonsense
check "so is a PREFIX with a space" prints "PREFIX cannot" run_make uninstall PREFIX="/opt/v 2"
check "make uninstall" run_make uninstall
check "no file is left" test -z "$(installed)"
run_make install >/dev/null
check "an edited configuration survives both" edits_are_kept
check "make htmldocs" make -s htmldocs
check "the manual has the CM API" grep -q 'id="c.verbena_ep_connect"' build/html/cm-api.html
