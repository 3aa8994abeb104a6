# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For tests that run on the host beside a lab, and watch the adapter.

# shellcheck source=tools/testing/lib/tap.sh
. "${BASH_SOURCE[0]%/*}/tap.sh"

# guest NODE COMMAND...: COMMAND may be a function of lib/load.sh.
guest() {
	# shellcheck disable=SC2016
	lab exec "$1" -- bash -c '. tools/testing/lib/load.sh && "$@"' - "${@:2}" </dev/null
}

# status FILTER: a part of the adapter's status, chosen in jq's language.
status() {
	verbena status --json | jq -er "$1"
}

reads_exceed() {
	[ "$(status '.ports[0].counters.rx_reads')" -gt "$1" ]
}

reads_progress() {
	retry 60 reads_exceed $(($(status '.ports[0].counters.rx_reads') + 500))
}

start_reads() {
	guest 0 reads && guest 1 reads node0 && reads_progress
}

rping_works() {
	guest 0 rping_serve && guest 1 rping_client
}
