#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Every KUnit suite in kunit/, with one result for each case.
# lab: --kernel debug --nodes 1 --device none
. tools/testing/lib/kunit.sh

run_kunit_modules modprobe
