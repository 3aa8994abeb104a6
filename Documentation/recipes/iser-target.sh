#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# iser-target.sh ADDRESS, after lio-disk.sh
set -e
modprobe ib_isert
group=/sys/kernel/config/target/iscsi/iqn.2003-01.org.example:verbena/tpgt_1
mkdir -p $group/lun/lun_0 "$group/np/$1:3260"
ln -s /sys/kernel/config/target/core/iblock_0/disk $group/lun/lun_0/
echo 1 >"$group/np/$1:3260/iser"
echo 0 >$group/attrib/authentication
echo 1 >$group/attrib/generate_node_acls
echo 0 >$group/attrib/demo_mode_write_protect
echo 1 >$group/enable
