# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

bench: ## Measure speed; B=all for more than the core table, B=--help for choices
	@scripts/in-root make -s -j$$(nproc) -C tools/testing/bench O=../../../build/bench
	@scripts/in-root tools/testing/bench/bench.py $(B)

.PHONY: bench
