#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# nvmeof-target.sh DISK ADDRESS...
set -e
modprobe nvmet-rdma
subsystem=/sys/kernel/config/nvmet/subsystems/nqn.2014-08.org.example:verbena
mkdir $subsystem $subsystem/namespaces/1
echo 1 >$subsystem/attr_allow_any_host
echo "$1" >$subsystem/namespaces/1/device_path
echo 1 >$subsystem/namespaces/1/enable
shift

number=0
for address; do
	port=/sys/kernel/config/nvmet/ports/$((number += 1))
	mkdir $port
	echo rdma >$port/addr_trtype
	case $address in *:*) echo ipv6 ;; *) echo ipv4 ;; esac >$port/addr_adrfam
	echo "$address" >$port/addr_traddr
	echo 4420 >$port/addr_trsvcid
	ln -s $subsystem $port/subsystems/
done
