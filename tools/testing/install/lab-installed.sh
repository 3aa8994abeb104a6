#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The verbena-lab package and image, each with no checkout, no cache and no network, and under
# Docker's restrictions.
# lab: none
# prepare: make -s lab-deb
# timeout: 1800
. tools/testing/lib/machines.sh

top=$(mktemp -d /cache/test-installed.XXXXXX)
trap 'rm -rf --one-file-system "$top"' EXIT
work=$top/work
version=$(dpkg-parsechangelog -S Version)
mkdir -m 777 "$work"
# An ordinary user, who is not in /etc/passwd and has no home.
USER_ID=1234

install_package() {
	copy_debian12 "$top/machine" && mkdir "$top/machine/work" &&
		dpkg --root="$top/machine" --force-unsafe-io --install \
			"build/deb/verbena-lab_${version}_amd64.deb"
}

unpack_image() {
	mkdir "$top/layout" && tar -xf "build/image/verbena-lab-$version.oci.tar" -C "$top/layout" &&
		umoci raw unpack --image "$top/layout:$version" "$top/image"
}

# The user's image is Debian 12, whose libibverbs is not the lab's.
recipe() {
	make_image $DEBIAN12 "$work/app.tar" &&
		cp Documentation/recipes/{ci,container}.sh "$work" &&
		in_container 0 "$top/image" "$work" ./container.sh
}

fits() {
	local size

	size=$(du -sB1 "$1" | cut -f1) && note "$((size / 1000000)) MB" && [ "$size" -le 1500000000 ]
}

check "the package is built" make -s lab-deb || exit
check "removing packages from its copies has left the root alone" test -u /usr/sbin/mount.nfs
check "it installs on Debian 12" install_package || exit
check "it has no setuid program" lacks . find "$top/machine/usr/lib/verbena-lab" -type f -perm /6000
check "an ordinary user runs its demo" exits 0 'MiB WRITE bandwidth' \
	in_container $USER_ID "$top/machine" "$work" verbena-lab demo

check "the image is built" make -s image || exit
check "it unpacks" unpack_image || exit
check "it takes at most 1.5 GB" fits "$top/image"
check "it lists its versions" grep -E '^qemu-system-x86 1:[0-9]+' \
	"$top/image/usr/lib/verbena-lab/prebuilt/versions"
check "it has no linter and no compiler" lacks '^(clang|gcc|shellcheck)$' ls "$top/image/usr/bin"
check "root runs its demo" exits 0 'MiB WRITE bandwidth' \
	in_container 0 "$top/image" "$work" verbena-lab demo
check "two guests start from it" timed "a run of true in two guests" \
	in_container 0 "$top/image" "$work" verbena-lab run -- true
check "the recipe tests a user's image from within it" recipe
