#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A report of strict mode on a link fails the lab's run, even if the link has been deleted.
# lab: none
. tools/testing/lib/lab.sh

# shellcheck disable=SC2016
check "reports fail the run" exits 1 '^lab: strict: 2 reports, 1 suppressed, with --seed 7$' \
	lab run --strict --device local --nodes 1 --seed 7 --suppress mtu-mismatch --json reports.json \
	-- sh -ec 'strict-bugs mr_in_use; rdma link delete $RDMA_DEV; lab-link
		strict-bugs mtu_mismatch; strict-bugs send_buffer_changed'
check "--json has those of the present link and of the deleted one" jq -e '
	[.reports[] | [.port, .rule]] ==
	[["node0/verbena0", "send-buffer-changed"], ["node0/verbena0", "mr-in-use"]]' reports.json
