#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Ten minutes of each fuzzer, or $FUZZ_SECONDS.
# soak: none
# timeout: 3600
. tools/testing/fuzz/run.sh "${FUZZ_SECONDS:-600}"
