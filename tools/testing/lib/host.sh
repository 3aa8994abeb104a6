# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For tests that run on the host beside a lab, and watch the adapter.

# shellcheck source=tools/testing/lib/tap.sh
. "${BASH_SOURCE[0]%/*}/tap.sh"

# guest NODE COMMAND...: COMMAND may be a function of lib/load.sh, and may leave processes running.
guest() {
	# shellcheck disable=SC2016
	lab exec "$1" -- lab-daemon bash -c '. tools/testing/lib/load.sh && "$@"' - "${@:2}" </dev/null
}

# status FILTER: a part of the adapter's status, chosen in jq's language.
status() {
	verbena status --json | jq -er "$1"
}

# The node that uses node 0's disk and memory.
CLIENT=1

total() {
	status "[.ports[].counters.$1] | add"
}

total_exceeds() {
	[ "$(total "$1")" -gt "$2" ]
}

# progresses COUNTER LOG: wait for COUNTER to rise by 100, which takes several rounds of writing and
# verifying. Otherwise show the client's LOG.
progresses() {
	retry 90 total_exceeds "$1" $(($(total "$1") + 100)) && return
	guest $CLIENT cat "$2"
	return 1
}

# The two kinds of traffic are told apart by counter: only verbs-model uses atomics, and only
# NVMe-oF uses SENDs.
model_progresses() {
	progresses rx_atomics /run/model.log
}

disk_progresses() {
	progresses rx_sends /run/disk.log
}

traffic_progresses() {
	model_progresses && disk_progresses
}

start_model() {
	guest 0 model_serve && guest $CLIENT model_start && model_progresses
}

start_traffic() {
	guest $CLIENT disk_start && start_model && disk_progresses
}

serve_traffic() {
	guest 0 disk_serve && start_traffic
}

# The client's requests complete with a flush error. The note says how long after its last success.
model_is_flushed() {
	noted 'Flushed.* after the last good request' guest $CLIENT model_fails Flushed
}

# Gives every guest a new adapter, after the loss of the old one.
replug() {
	lab unplug 0 && lab unplug 1 && lab plug 0 && lab plug 1 && guest all lab-link
}

rping_works() {
	guest 0 rping_serve && guest 1 rping_client
}

suspend_and_resume() {
	local sleeper

	guest 1 eval 'echo deep >/sys/power/mem_sleep && echo mem >/sys/power/state' &
	sleeper=$!
	retry 60 prints suspended lab qmp 1 query-status && lab qmp 1 system_wakeup && wait $sleeper
}
