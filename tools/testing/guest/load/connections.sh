#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Very many connections at once, and very many in turn.
# soak: --memory 2G
# timeout: 1800
. tools/testing/lib/usage.sh

export PAIR_TIMEOUT=800

start=$(port_usage)
check "16,384 connected QPs each carry a verified message" \
	pair "many-connections 16384 1" "many-connections 16384 1 node0"
check "2,000 connections in turn do" pair "many-connections 1 2000" "many-connections 1 2000 node0"
check "the adapter's memory returns to its start" retry 120 port_usage_is "$start"
