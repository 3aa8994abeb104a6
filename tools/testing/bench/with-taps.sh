#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Run a command in a network namespace of its own, in which a bridge joins tap0 and tap1.
exec unshare --net sh -ec 'ip -batch - && exec "$@" </dev/null' - "$@" <<EOF
link add switch up type bridge
tuntap add tap0 mode tap
tuntap add tap1 mode tap
link set tap0 mtu 9000 master switch up
link set tap1 mtu 9000 master switch up
EOF
