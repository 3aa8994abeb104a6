#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# uplink-vxlan.sh USER THIS-HOST OTHER-HOST
set -e
ip link add verbena-vx mtu 9000 type vxlan id 4791 dstport 4789 local "$2" remote "$3"
"${0%/*}/uplink-bridge.sh" "$1" verbena-vx
