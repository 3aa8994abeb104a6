#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# iser-initiator.sh ADDRESS
set -e
modprobe -a ib_iser sd_mod
pidof iscsid || iscsid
for operation in '--op new' --login; do
	# shellcheck disable=SC2086
	iscsiadm -m node -I iser -T iqn.2003-01.org.example:verbena -p "$1" $operation
done
