# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

htmldocs: ## Build the manual in build/html
	@scripts/in-root sphinx-build -q -W --keep-going -E -d build/doctrees Documentation build/html
	@echo "the manual starts at build/html/index.html"

codes: ## Write the tables of Documentation/troubleshooting.rst again
	@scripts/in-root make -s adapter
	@scripts/in-root scripts/tabulate-codes build/adapter/verbena \
		Documentation/troubleshooting.rst >build/troubleshooting.rst
	@mv build/troubleshooting.rst Documentation/

.PHONY: htmldocs codes
