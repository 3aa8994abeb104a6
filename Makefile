# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The entry point for everything. Each scripts/make/*.mk adds targets, and the text after a
# target's ## is its line in `make help`.

O ?= build
KDIR ?= /lib/modules/$(shell uname -r)/build
MAKEFLAGS += --no-print-directory
# To kbuild, O means the kernel's own build directory.
MAKEOVERRIDES := $(filter-out O=%,$(MAKEOVERRIDES))

# Make and kbuild cannot build in a path with a space. The lab's root mounts the tree elsewhere.
out = $(if $(word 2,$(abspath $(O))),$(error "$(abspath $(O))" contains a space: move the \
	tree or use the lab),$(abspath $(O)))

help:
	@sed -n 's/^\([a-z-]*\):.*## */\1\t/p' $(MAKEFILE_LIST) | expand -t 12

demo: ## Boot two guests and show Verbena at work
	@scripts/demo

test: ## Run the linters, the host tests, KUnit and the main job; or any tests with T=PATTERN
	@scripts/in-root scripts/run-tests $(or $(T),--quick)

test-rest: ## Run the tests that `make test` leaves out
	@scripts/in-root scripts/run-tests --rest $(T)

test-all: ## Run both of the above
	@scripts/in-root scripts/run-tests $(T)

debug-kernel: ## Build the debug kernel now, and not when a lab first needs it
	@scripts/in-root env PYTHONPATH=scripts python3 -c 'import labkit.kernels as k; k.debug_tree()'

soak: ## Run the long tests
	@scripts/in-root scripts/run-tests --soak $(T)

lint: ## Run the linters alone, on the whole tree or on FILES
	@scripts/lint $(FILES)

adapter: ## Build the verbena program with the system's tools
	$(MAKE) -C tools/adapter O=$(out)/adapter

provider: ## Build the libibverbs provider against RDMA_CORE_SRC
	$(MAKE) -C tools/provider O=$(out)/provider

agent:
	$(MAKE) -C scripts/guest O=$(out)/agent

# Before 6.13, kbuild writes beside the sources, so it is given a tree of links to them.
kernel-half := $(wildcard Kbuild include drivers samples kunit tools/testing/modules)

modules: ## Build the kernel modules against KDIR
	@mkdir -p $(out)/modules/tools/testing
	@find $(out)/modules -type l -delete
	@for path in $(kernel-half); do cp -rsfT $(CURDIR)/$$path $(out)/modules/$$path; done
	$(MAKE) -C $(KDIR) M=$(out)/modules modules

clean: ## Remove all that was built, except the lab's cache
	rm -rf $(O)

.PHONY: help demo test test-rest test-all debug-kernel soak lint adapter provider agent modules clean

include $(wildcard scripts/make/*.mk)
