#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# lio-disk.sh DISK
set -e
modprobe -a target_core_mod target_core_iblock
disk=/sys/kernel/config/target/core/iblock_0/disk
mkdir -p $disk
echo "udev_path=$1" >$disk/control
echo 1 >$disk/enable
