# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Stand-ins for the machines on which users run the lab: a Debian 12 host, and a container.

# shellcheck source=tools/testing/lib/debian.sh
. "${BASH_SOURCE[0]%/*}/debian.sh"

LIKE_DOCKER=$PWD/tools/testing/lib/like-docker
# Its glibc, Python and libibverbs are all older than those of the lab's root.
DEBIAN12=/cache/test-machines/debian12

make_debian12() (
	local packages=gcc,ibverbs-utils,iproute2,libc6-dev,librdmacm-dev,make,mount,python3,rdmacm-utils

	mkdir -p ${DEBIAN12%/*} && exec 9>$DEBIAN12.lock && flock 9 || return
	[ "$(cat $DEBIAN12.done 2>/dev/null)" != $packages ] || return 0
	rm -rf --one-file-system $DEBIAN12
	SUITE=bookworm
	sources() {
		sed -n '1s/ trixie / bookworm /p' /etc/apt/sources.list
	}
	bootstrap $DEBIAN12 --variant=apt --include=$packages && echo $packages >$DEBIAN12.done
)

# copy_debian12 DIRECTORY: a copy, to which a test may add files.
copy_debian12() {
	make_debian12 && cp -al $DEBIAN12 "$1" && rm -r "${1:?}"/{etc,var} &&
		cp -a $DEBIAN12/{etc,var} "$1"
}

# on_machine ROOT WORK COMMAND...: run as root in WORK, on a machine that has the checkout and the
# lab's cache, and no network.
on_machine() {
	unshare --net scripts/env/enter "$1" /dev /dev /proc /proc /verbena /src/verbena \
		/cache /root/.cache/verbena "$2" /work -- \
		env -i -C /work HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin "${@:3}"
}

# in_container UID ROOT WORK COMMAND...: as `docker run --network none -v WORK:/work` would.
in_container() {
	# shellcheck disable=SC2016
	unshare --net --mount sh -ec 'mount --rbind /dev "$2/dev"
		mount -t proc proc "$2/proc"
		mount --bind "$3" "$2/work"
		uid=$1 root=$2
		shift 3
		exec "$0" "$uid" "$root" "$@"' "$LIKE_DOCKER" "$@"
}

# make_image ROOT FILE [VARIABLE]: an OCI archive of the directory ROOT.
make_image() {
	local layout=$2.layout

	umoci init --layout "$layout" && umoci new --image "$layout:app" &&
		umoci insert --image "$layout:app" "$1" / &&
		umoci config --image "$layout:app" ${3:+"--config.env=$3"} &&
		tar -cf "$2" -C "$layout" . && rm -r "$layout"
}
