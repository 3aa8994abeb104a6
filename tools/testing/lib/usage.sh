# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What the adapter holds, to compare before and after.

# shellcheck source=tools/testing/lib/guest.sh
. "${BASH_SOURCE[0]%/*}/guest.sh"

# The objects and the memory that the adapter holds for this node.
port_usage() {
	lab-ctl status --json | jq -ec ".ports[] | select(.name == \"node$NODE\") | [.objects, .memory_used]"
}

port_usage_is() {
	local usage

	usage=$(port_usage) && echo "$usage, from $1" && [ "$usage" = "$1" ]
}
