#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# DKMS builds the installed sources of the driver and the helpers for each kernel that is supported.
# soak: none
# timeout: 1800
. tools/testing/lib/tap.sh

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
version=$(dpkg-parsechangelog -S Version)

# builds SERIES PACKAGE MODULE...
builds() {
	local kdir release module

	read -r kdir release < <(PYTHONPATH=scripts python3 -c "from labkit import kernels
kernel = kernels.debian('$1')
print(kernel.kdir, kernel.release)") || return
	dkms build "$2/$version" -k "$release" --kernelsourcedir "$kdir" --config "$kdir/.config" \
		--dkmstree "$work/dkms" --sourcetree "$work/usr/src" --installtree "$work/modules" ||
		{ cat "$work/dkms/$2/$version/build/make.log"; return 1; }
	for module in "${@:3}"; do
		modinfo -F vermagic "$work/dkms/$2/$version/$release"/*/module/"$module".ko* |
			grep -F "$release " || return
	done
}

mkdir "$work/dkms" "$work/modules"
check "the sources install" make -s install O=build/lab DESTDIR="$work" PREFIX=/usr PARTS="driver cm" ||
	exit
for series in 6.1 lts 7.2 latest; do
	check "$series: the driver" builds $series verbena verbena verbena_local
	check "$series: the helpers" builds $series verbena-cm verbena_cm
done
