# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Puts verbena-check on the guests' PATH.

all:
	$(MAKE) -C ../../../check O=$(O)

.PHONY: all
