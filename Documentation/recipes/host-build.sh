#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Build on this machine as usual, and test in guests that have this machine's files.
set -e
make
verbena-lab run --root host --require-rdma --timeout 300 -- make check
