#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# uplink-bridge.sh USER INTERFACE
set -e
ip tuntap add verbena0 mode tap user "$1"
ip link add verbena-br type bridge
ip link set verbena0 mtu 9000 master verbena-br up
ip link set "$2" master verbena-br up
ip link set verbena-br up
