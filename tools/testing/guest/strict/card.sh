#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A strict port is the worst card that the rules allow, and correct programs cause no report.
# quick: --strict --nodes 1
# lab: --strict --nodes 1 --kernel debug
strict-card
