#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# SMB Direct between ksmbd and cifs, which Debian's kernels leave out.
#
# The server is left running, in a boot of its own. In Linux 7.3, stopping it wakes its RDMA
# listener thread, which may exit and be freed before ksmbd calls kthread_stop() on it.
# lab: --kernel debug
# boot: own
. tools/testing/lib/guest.sh

serve() {
	mkdir -p /etc/ksmbd
	printf '[share]\npath = /tmp/smb\nread only = no\nforce user = root\n' >/etc/ksmbd/ksmbd.conf
	modprobe ksmbd && ksmbd.adduser --add --password=verbena root && ksmbd.mountd &&
		retry 30 prints LISTEN rdma resource show cm_id
}

mkdir -p /tmp/smb
check "share a directory" on 0 serve
check "mount it" on 1 mount -t cifs -o rdma,vers=3.1.1,user=root,password=verbena //node0/share /tmp/smb
check "fio writes and verifies" over_rdma $((12 << 20)) on 1 fio_verify /tmp/smb/file
check "both sides read the same" same_everywhere /tmp/smb/file
check "unmount" on 1 umount /tmp/smb
