#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A checkout on a user's machine, which is a Debian 12: the recipe for a host build, and the steps of
# the GitHub Action. Then a checkout as root under Docker's restrictions.
# lab: none
# timeout: 1200
# shellcheck disable=SC2016
. tools/testing/lib/machines.sh

top=$(mktemp -d /cache/test-host.XXXXXX)
trap 'rm -rf --one-file-system "$top"' EXIT
machine=$top/machine
work=$top/work

# rdma-core's example server and client stand for the user's programs. They also need a library
# that only this machine has.
make_project() {
	mkdir "$work" && cp Documentation/recipes/host-build.sh "$work" &&
		cp "$RDMA_CORE_SRC"/librdmacm/examples/rdma_{server,client}.c "$work" &&
		ln -s /src/verbena/scripts/lab "$machine/usr/local/bin/verbena-lab" &&
		on_host gcc -shared -o /usr/lib/libonlyhere.so -x c /dev/null || return
	cat >"$work/Makefile" <<-'END'
		LDLIBS = -lrdmacm -libverbs -Wl,--no-as-needed -lonlyhere
		all: rdma_server rdma_client
		check: check$(NODE) ; touch /etc/touched && cp /etc/debian_version seen$(NODE)
		check0: ; ./rdma_server & until rdma res show cm_id | grep -q LISTEN; do sleep 0.1; done; \
		  lab-sync; wait $$!
		check1: ; lab-sync && ./rdma_client -s node0
	END
}

on_host() {
	on_machine "$machine" "$work" "$@"
}

# action INPUT=VALUE...
action() {
	tools/testing/lib/action-script action.yml /src/verbena "$@" >"$work/action.sh" &&
		on_host bash action.sh
}

in_docker() {
	"$LIKE_DOCKER" "$1" / env VERBENA_CACHE=/cache "${@:2}"
}

check "a Debian 12" copy_debian12 "$machine" || exit
check "a project on it" make_project || exit
check "the recipe builds it there, and its test passes in the guests" \
	exits 0 'node1.*rdma_client: end 0' on_host ./host-build.sh
check "they had the machine's files" grep '^12' "$work/seen0"
check "and changed none but the working directory" test ! -e "$machine/etc/touched"

check "the action runs a script" exits 0 '^\[node0\] 12\..* a  b' action \
	options="--nodes 1 --env 'GREETING=a  b'" run='ibv_rc_pingpong -g 1 >/dev/null &
		until ibv_rc_pingpong -g 1 node0; do sleep 0.2; done
		[[ -e rdma_server ]] && echo "$(</etc/debian_version) $GREETING"'
check "it fails a script that moves no RDMA" exits 1 'require-rdma' action options='--nodes 1' run=true
check "it refuses an empty script" exits 2 "'run' is empty" action run=' '

check "Docker's restrictions are in force" exits 1 'not permitted' in_docker 0 unshare --mount true
rm -rf build/lab/agent
check "a checkout builds and runs under them" exits 0 PORT_ACTIVE \
	in_docker 0 scripts/lab run --nodes 1 -- ibv_devinfo
check "the tests say that they cannot" exits 1 'need mount namespaces' in_docker 0 scripts/in-root true
