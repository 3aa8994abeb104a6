#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# AddressSanitizer and Valgrind catch the line that touches a buffer in flight, and no other.
# lab: --strict --nodes 1
. tools/testing/lib/strict.sh

# These programs end without destroying anything.
export ASAN_OPTIONS=detect_leaks=0

freeing_is_reported() {
	run_bug strict-bugs-asan buffer_freed && take_reports &&
		reported strict-bugs-asan buffer_freed 1
}

memcheck() {
	valgrind -q --error-exitcode=9 --undef-value-errors=no --read-inline-info=no \
		strict-bugs-O0 "$1"
}

for bug in send_buffer_changed read_used_early receive_used_early; do
	check "AddressSanitizer: $bug" exits 1 \
		"SUMMARY: .*use-after-poison .*bugs.c:$(marked_line $bug touched) in $bug" \
		strict-bugs-asan $bug
done
check "AddressSanitizer: buffer_freed" freeing_is_reported
check "AddressSanitizer: a correct program" strict-bugs-asan correct
check "AddressSanitizer: VERBENA_MARK_SENDS=0 leaves a send buffer to the checksum" \
	prints '^verbena: send-buffer-changed' env VERBENA_MARK_SENDS=0 \
	strict-bugs-asan send_buffer_changed

check "Valgrind: read_used_early" exits 9 \
	"at .*read_used_early \(bugs.c:$(marked_line read_used_early touched)\)" memcheck read_used_early
check "Valgrind: a correct program" memcheck correct
take_reports
check "the correct program made no report" \
	jq -e '[.ports[].strict.reports[].rule] == ["send-buffer-changed"]' /tmp/reports
