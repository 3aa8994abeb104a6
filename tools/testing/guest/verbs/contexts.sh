#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Thousands of contexts can be open.
# lab:
. tools/testing/lib/guest.sh

check "4,200 contexts are open and work" on 0 verbs-test contexts
