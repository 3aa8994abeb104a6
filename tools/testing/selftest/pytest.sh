#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The pytest plug-in, and the manual's failover recipe.
# lab: none
# timeout: 600
. tools/testing/lib/lab.sh

cp "$tree/Documentation/recipes/test_failover.py" "$tree/tools/testing/selftest/pytest-cases" . &&
	mv pytest-cases test_plugin.py || exit

# In one session, so that they all share a boot until the first failure.
check "pytest runs" kept 1 env PYTHONPATH="$tree/scripts" \
	pytest -p pytest_verbena -p no:cacheprovider -v --basetemp="$top/pytest"
for name in 'the_standby_takes_over\[partition\]' 'the_standby_takes_over\[kill\]' \
	results_by_node errors injection guests_are_reused_and_restored; do
	check "${name//\\/} passes" shown "::test_$name PASSED"
done
check "a test that moves no RDMA fails" shown '^FAILED .*::test_only_tcp'
check "and says so" shown 'LabFailure: the test moved no RDMA'
check "a kernel's warning fails a test" shown 'LabFailure: lab: node0 logged: .*WARNING: planted'
check "nothing else fails" shown ' 2 failed, 6 passed in '
