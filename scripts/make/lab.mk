# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

bundle = scripts/in-root --lean env PYTHONPATH=/verbena/scripts python3 -m labkit.bundle

lab-deb: ## Build the verbena-lab package in build/deb
	@$(bundle) deb

image: ## Build a container image of the lab in build/image
	@$(bundle) image

.PHONY: lab-deb image
