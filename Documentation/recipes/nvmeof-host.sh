#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# nvmeof-host.sh ADDRESS [OPTION...]
set -e
modprobe nvme-rdma
nvme connect -t rdma -s 4420 -n nqn.2014-08.org.example:verbena -a "$@"
