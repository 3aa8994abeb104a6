# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

htmldocs: ## Build the manual in build/html
	@scripts/in-root sphinx-build -q -W --keep-going -E -d build/doctrees Documentation build/html
	@echo "the manual starts at build/html/index.html"

.PHONY: htmldocs
