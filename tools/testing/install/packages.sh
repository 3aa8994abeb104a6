#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The Debian packages in a clean Debian 13, which is the host's root and then a guest's. The guest
# boots as any would, with its own initramfs, udev and systemd, and runs packages-guest. It does so
# again with a link that comes at boot, then after its kernel is upgraded, and last with
# `make install` in place of the packages.
# soak: none
# timeout: 3600
. tools/testing/lib/debian.sh

work=$(mktemp -d /cache/packages.XXXXXX)
root=$work/root
version=$(dpkg-parsechangelog -S Version)
adapter=
trap '[ -z "$adapter" ] || kill $adapter; wait; rm -rf --one-file-system "$work"' EXIT

in_clean=(scripts/env/enter "$root" /proc /proc --
	env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive)

make_root() {
	bootstrap "$root" --variant=apt \
		--include=systemd-sysv,udev,kmod,initramfs-tools,iproute2,ibverbs-utils,nvme-cli,socat \
		--include=e2fsprogs || return
	"${in_clean[@]}" systemd-machine-id-setup
	printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
	chmod +x "$root/usr/sbin/policy-rc.d"
	# Only to save time.
	echo MODULES=list >"$root/etc/initramfs-tools/conf.d/small"
	printf '%s\n' virtio_pci virtio_blk ext4 >>"$root/etc/initramfs-tools/modules"
}

install_packages() {
	mkdir "$root/debs" && cp build/deb/verbena{,-dkms,-cm-dkms,-provider}_*.deb "$root/debs" &&
		"${in_clean[@]}" sh -c 'apt-get update &&
			apt-get install -y linux-image-amd64 linux-headers-amd64 rdma-core /debs/*.deb'
}

add_guest_test() {
	cp tools/testing/install/packages-guest tools/testing/lib/tap.sh \
		Documentation/recipes/nvmeof-*.sh "$root/root"
}

start_adapter() {
	mkdir -p "$root/run/verbena" || return
	"${in_clean[@]}" verbena serve --config /etc/verbena/verbena.conf >"$work/adapter.log" 2>&1 &
	adapter=$!
	retry 60 test -S "$root/run/verbena/control.sock" || { cat "$work/adapter.log"; return 1; }
}

newest_release() {
	printf '%s\n' "$root"/boot/vmlinuz-* | sed 's/.*vmlinuz-//' | sort -V | tail -n 1
}

# boot SERIES TESTS [ACTION]: boot the root's newest kernel, attached as the packaged program says.
boot() {
	local kernel attach

	kernel=$root/boot/vmlinuz-$(newest_release)
	[[ $kernel == */vmlinuz-$1.* ]] &&
		attach=$("${in_clean[@]}" verbena attach-args --memory 1G vm1) &&
		"${in_clean[@]}" apt-get clean &&
		mke2fs -qF -t ext4 -O ^has_journal -d "$root" "$work/disk.img" 4G || return
	eval "attach=(${attach//\/run\/verbena/$root/run/verbena})"
	: >"$work/results"
	timeout 1200 qemu-system-x86_64 -M q35 -nodefaults -display none -no-reboot "${attach[@]}" \
		-drive "file=$work/disk.img,format=raw,if=virtio,cache=unsafe" \
		-serial stdio -serial "file:$work/results" \
		-kernel "$kernel" -initrd "${kernel/vmlinuz/initrd.img}" \
		-append "root=/dev/vda rw console=ttyS0 panic=-1 quiet systemd.unit=multi-user.target
			systemd.wants=kernel-command-line.service systemd.run=\"/root/packages-guest $2\"
			systemd.run_success_action=${3:-poweroff-force}
			systemd.run_failure_action=poweroff-force" </dev/null &&
		grep -q '^# finished' "$work/results"
}

# This guest ends with an orderly shutdown, while it has a file system on its link.
boot_with_link() {
	echo dummy >"$root/etc/modules-load.d/test.conf" &&
		echo 'options dummy numdummies=1' >"$root/etc/modprobe.d/test.conf" &&
		"${in_clean[@]}" systemctl enable verbena-link@dummy0 || return
	boot "$(series lts)" link poweroff | tee "$work/console" && grep 'Power down' "$work/console" &&
		grep '^# finished' "$work/results" && lacks 'I/O error|timed out' cat "$work/console"
	set -- $?
	rm "$root"/etc/{modules-load,modprobe}.d/test.conf &&
		"${in_clean[@]}" systemctl disable verbena-link@dummy0 && return "$1"
}

# They count towards this test's plan too.
guest_results() {
	grep -E '^(not )?ok - ' "$work/results" >>"$tap_results"
	tr -d '\r' <"$work/results" | sed "s/ok - /&$1: /"
}

series() {
	cut -d. -f1,2 "/var/lib/lab/$1"
}

purge() {
	"${in_clean[@]}" apt-get purge -y 'verbena*' &&
		! find "$root"/{usr,etc,var/lib/dkms} -iname '*verbena*' | grep .
}

# The manual's commands. DKMS compiles here because an emulated guest would take minutes over it.
install_from_source() {
	mkdir "$root/src" && tar -c --exclude=./build --exclude=.git . | tar -x -C "$root/src" &&
		cp -r "$RDMA_CORE_SRC" "$root/rdma-core" &&
		"${in_clean[@]}" env MAKEFLAGS="-j$(nproc)" sh -ec "cd /src
			userdel verbena
			apt-get install -y gcc make pkgconf libdeflate-dev libjson-c-dev libpcap-dev \
				libseccomp-dev libsystemd-dev libibverbs-dev python3 dkms
			make install PARTS='driver provider' PREFIX=/usr RDMA_CORE_SRC=/rdma-core
			make install PARTS=adapter
			dkms build verbena/$version -k $(newest_release)"
}

check "make deb is lintian-clean" make -s deb || exit
check "a clean Debian 13" make_root || exit
check "the packages install" install_packages || exit
add_guest_test
check "the packaged adapter starts with its configuration" start_adapter || exit
check "a guest boots and runs its tests" boot "$(series lts)" plain
guest_results "Linux $(series lts)"
check "a guest boots with a link, and shuts down" boot_with_link
guest_results "link at boot"
check "the kernel is upgraded" "${in_clean[@]}" \
	apt-get install -y -t trixie-backports linux-image-amd64 linux-headers-amd64 qemu-system-x86
check "libvirt installs" "${in_clean[@]}" apt-get install -y apparmor dbus libvirt-clients \
	libvirt-daemon libvirt-daemon-driver-qemu libvirt-daemon-log
check "the guest boots the new kernel and runs its tests" boot "$(series latest)" libvirt
guest_results "Linux $(series latest)"
check "purging leaves nothing" purge
check "make install, with the system's tools" install_from_source || exit
check "the guest finishes the installation and runs its tests" boot "$(series latest)" "source $version"
guest_results "without packages"
