#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The promised limits at full size: a 5 GiB region, a 2 GiB message, and 65,536 of each object.
# soak: --nodes 1 --memory 2G
# timeout: 900

exec verbs-test large many
