#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What guests have of a real machine, on the lab's Debian and on roots that have next to nothing.
# lab: none
# timeout: 900
# shellcheck disable=SC2016
. tools/testing/lib/machines.sh

top=$(mktemp -d)
trap 'lab down 2>/dev/null; rm -rf "$top"' EXIT
mkdir "$top/work"
cd "$top/work" || exit
bare="$top/a root, bare"

guest() {
	lab exec 0 -- sh -ec "$1" </dev/null
}

# It has no C library, no /etc and no /usr.
make_bare_root() {
	mkdir -p "$bare"/{bin,opt/app} && cp /usr/bin/busybox "$bare/bin" &&
		echo bare >"$bare/opt/app/name" && chown 12:34 "$bare/opt/app/name" 2>/dev/null
	for program in cat hostname losetup stat touch; do
		ln -s busybox "$bare/bin/$program" || return
	done
}

leaves_core() {
	guest 'ulimit -c 0; dash -c "kill -SEGV \$\$" || :' && lacks core ls logs &&
		guest 'dash -c "kill -SEGV \$\$" || :' &&
		prints 'terminated with signal SIGSEGV' gdb -nx -batch /usr/bin/dash logs/node0.core.dash.*
}

check "a root and an image exclude each other" exits 2 'not allowed with' \
	lab run --root host --image x -- true
check "a directory that is no root is refused" exits 2 'no root file system' lab run --root . -- true
check "an image that is not there is named" exits 1 'cannot read the image oci:nowhere' \
	lab run --image oci:nowhere -- true
check "--packages is for the lab's Debian" exits 1 'install them there' \
	lab run --root host --packages hello -- true

check "up says whether it uses KVM" exits 0 'using KVM|without KVM: .+' \
	lab up --udev --packages hello --artifacts logs --env 'QUOTED=a "b" \c'
check "--packages reaches the guests" prints 'Hello, world' guest hello
check "and not the root" test ! -e /usr/bin/hello
check "the kernel's configuration is in /boot" guest 'grep INFINIBAND= /boot/config-$(uname -r)'
check "loop loads on demand" prints /dev/loop guest 'losetup -f'
check "SCSI device handlers and KVM have all that they need" guest \
	'modprobe scsi_dh_alua; modprobe kvm; modprobe --dry-run -a kvm_amd kvm_intel'
check "udev makes its links" guest 'truncate -s 8M /tmp/disk; mkfs.ext2 -qL mine /tmp/disk
	losetup -f /tmp/disk; udevadm trigger --settle /dev/loop0; test -L /dev/disk/by-label/mine'
check "ssh reaches another node, with the lab's variables" prints '^node1 1 verbena0 a "b" \\c$' \
	guest 'ssh -o BatchMode=yes root@node1 "echo \$(hostname) \$NODE \$RDMA_DEV \"\$QUOTED\""'
check "scp copies a file" guest 'scp /etc/hosts node1-ip6:/tmp && ssh node1 cmp /etc/hosts /tmp/hosts'
check "verbena-check is content" guest verbena-check
check "a crash leaves a core dump, unless ulimit forbids it" leaves_core
check "down" lab down

check "a bare root" make_bare_root
check "--root boots it" lab up --nodes 1 --root "$bare"
check "it has its own files" prints '^bare$' guest 'cat /opt/app/name'
check "and the device, with Debian's tools to spare" prints 'verbena0/1 state ACTIVE' guest 'rdma link'
check "modules load on demand" prints /dev/loop guest 'losetup -f'
check "ssh ends up in that root" prints '^bare$' guest 'ssh node0 cat /opt/app/name'
check "writing to it succeeds" guest 'touch /opt/app/new'
check "and changes nothing" lacks '^(etc|new|usr)$' ls "$bare" "$bare/opt/app"
check "down again" lab down

check "an image of it" make_image "$bare" app.tar APP=/opt/app
check "--image gives its files, owners and variables" \
	exits 0 "^.node0. $(stat -c %u:%g "$bare/opt/app/name") *$" \
	lab run --nodes 1 --device none --image oci-archive:app.tar -- sh -ec \
	'test ! -e /usr/bin/hello; stat -c %u:%g $APP/name'
check "the next run has neither the package nor udev" lab run --nodes 1 --device none -- sh -c \
	'test ! -e /usr/bin/hello && test ! -e /run/udev'
