# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Shared by the scripts that make and enter the lab's Debian root.

here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck disable=SC2034
NEEDS_NAMESPACES="an ordinary user needs user namespaces to build the lab. Allow them (on Ubuntu: \
sysctl kernel.apparmor_restrict_unprivileged_userns=0), run as root, or use the verbena-lab \
package or image, which is built already"

die() {
	echo "lab: $*" >&2
	exit 1
}

# step TITLE COMMAND...: announce COMMAND, and show its output only if it fails.
step() {
	local title=$1 log job status=0

	shift
	echo "lab: $title" >&2
	log=$(mktemp)
	# apt and dpkg ignore Ctrl-C while they install, so they get a process group of their own,
	# which we can end as a whole.
	set -m
	"$@" >"$log" 2>&1 </dev/null &
	job=$!
	set +m
	trap 'kill -TERM -- -$job; wait $job || :; rm "$log"; die "interrupted: $title"' INT TERM HUP
	wait $job || status=$?
	trap - INT TERM HUP
	[ $status = 0 ] || tail -n 40 "$log" >&2
	rm "$log"
	[ $status = 0 ] || die "failed: $title"
}

# lock FILE: hold FILE until this shell exits. Checkouts share one cache.
lock() {
	local fd

	exec {fd}>"$1"
	flock -n $fd && return
	echo "lab: waiting for another process to release $1" >&2
	flock $fd
}

# listed SECTION...: the packages in those sections of packages.list, one on each line.
listed() {
	local section

	for section; do
		sed -n "/^\[$section\]/,/^\[/ { /^[a-z0-9]/p }" "$here/packages.list"
	done | tr -s ' ' '\n'
}

# Docker's defaults forbid mount namespaces, and some distributions forbid them to ordinary users.
may_unshare() {
	local user=

	[ $EUID = 0 ] || user=--map-root-user
	unshare --mount ${user:+"$user"} true 2>/dev/null
}

# make_devices DIRECTORY: the device files that a chroot needs, where /dev cannot be mounted.
make_devices() {
	local device

	mkdir -p "$1"
	for device in null:3 zero:5 random:8 urandom:9; do
		[ -c "$1/${device%:*}" ] || mknod -m 666 "$1/${device%:*}" c 1 "${device#*:}"
	done
}

# inside ROOT COMMAND...: run a command that changes ROOT, such as apt-get.
inside() {
	local root=$1 enter fake=()

	shift
	if may_unshare; then
		enter=("$here/enter" "$root" /dev /dev /proc /proc --)
	else
		make_devices "$root/dev"
		enter=(chroot "$root")
	fi
	# A user namespace has one user, so fakeroot stands in for the changes of owner that dpkg
	# makes. It must outlive a SIGTERM to stop its daemon.
	if [ $EUID != 0 ] || grep -qs ' 1$' /proc/self/uid_map; then
		fake=(FAKEROOTDONTTRYCHOWN=1 env --ignore-signal=TERM fakeroot-sysv
			env --default-signal=TERM)
	fi
	[ "$root/etc" -ef /etc ] || cp -L /etc/resolv.conf /etc/hosts "$root/etc/"
	PATH=/usr/sbin:/usr/bin:/sbin:/bin "${enter[@]}" env -u TMPDIR HOME=/root LC_ALL=C.UTF-8 \
		DEBIAN_FRONTEND=noninteractive INITRD=No "${fake[@]}" "$@"
}

# apt_get ROOT ARG...: with a terminal of its own, dpkg would leave the step's process group.
apt_get() {
	inside "$1" eatmydata apt-get -y -o Dpkg::Use-Pty=false -o Acquire::Languages=none "${@:2}"
}

# forget_downloads ROOT: the package lists alone take 100 MB, and each installation renews them.
forget_downloads() {
	apt_get "$1" distclean
}
