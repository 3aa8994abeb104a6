# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Installing. Each of PARTS is one Debian package, and both targets go by the same lists.

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
LIBDIR ?= $(PREFIX)/lib
PARTS ?= adapter provider driver cm
# The manual page quotes --help, so a cross build names a verbena that runs here.
NATIVE_VERBENA ?= $(out)/adapter/verbena

version := $(shell sed -n 's/^.define VERBENA_VERSION\s*"\(.*\)"/\1/p' tools/adapter/base/version.h)
configured = $(out)/configured
share = $(PREFIX)/share

# Lists of SOURCE:TARGET. Files under $(configured) have their @NAMES@ filled in.
adapter-files = \
	$(out)/adapter/verbena:$(PREFIX)/bin/verbena \
	$(configured)/verbena.1:$(share)/man/man1/verbena.1 \
	$(configured)/verbena.conf.5:$(share)/man/man5/verbena.conf.5 \
	packaging/verbena.bash:$(share)/bash-completion/completions/verbena \
	$(configured)/verbena.service:$(PREFIX)/lib/systemd/system/verbena.service \
	packaging/verbena-link@.service:$(PREFIX)/lib/systemd/system/verbena-link@.service \
	packaging/verbena.rules:$(PREFIX)/lib/udev/rules.d/60-verbena.rules \
	packaging/verbena.sysusers:$(PREFIX)/lib/sysusers.d/verbena.conf
adapter-settings = packaging/verbena.conf:$(SYSCONFDIR)/verbena/verbena.conf

provider-files = \
	$(out)/check/verbena-check:$(PREFIX)/bin/verbena-check \
	$(configured)/verbena-check.1:$(share)/man/man1/verbena-check.1 \
	$(configured)/verbena.driver:$(SYSCONFDIR)/libibverbs.d/verbena.driver

cm-headers = include/rdma/verbena_cm.h $(wildcard include/rdma/verbena_reject*.h)

compat-files = $(wildcard $(addprefix include/compat/,*.mk *.h */*.h */*/*.h))

# dkms-source PACKAGE,FILES
dkms-source = $(configured)/$1.dkms:$(PREFIX)/src/$1-$(version)/dkms.conf \
	$(foreach file,Kbuild $(compat-files) $2,$(file):$(PREFIX)/src/$1-$(version)/$(file))
sources-in = $(filter-out %.mod.c,$(wildcard $(addprefix $1/,*.c *.h Makefile Kbuild)))

driver-files = $(call dkms-source,verbena,$(call sources-in,drivers/infiniband/hw/verbena) \
	$(filter-out $(cm-headers),$(wildcard include/rdma/*.h include/uapi/rdma/*.h)))

cm-files = $(call dkms-source,verbena-cm,$(call sources-in,drivers/infiniband/cm) $(cm-headers)) \
	$(foreach file,$(cm-headers),$(file):$(PREFIX)/include/verbena-cm/$(file:include/%=%)) \
	$(configured)/consumer.mk:$(share)/verbena-cm/consumer.mk

unknown-parts = $(filter-out adapter provider driver cm,$(PARTS))
check-parts = $(if $(unknown-parts),$(error PARTS are adapter, provider, driver and cm, not \
	$(unknown-parts)))
# These go into the lists above, sed scripts and a systemd unit.
check-paths = $(foreach name,PREFIX SYSCONFDIR LIBDIR,$(if $(strip $(word 2,$($(name))) \
	$(foreach c,: | & \ ' " %,$(findstring $c,$($(name))))),$(error $(name) cannot contain a \
	space or any of :|&\'"%)))
part-files = $(check-parts)$(check-paths)$(foreach part,$(PARTS),$($(part)-files))
part-settings = $(foreach part,$(PARTS),$($(part)-settings))
source-of = $(word 1,$(subst :, ,$1))
target-of = "$(DESTDIR)$(word 2,$(subst :, ,$1))"
# Its name has libibverbs' private ABI number, which only its own Makefile knows.
provider-directory = "$(DESTDIR)$(LIBDIR)/libibverbs"

define newline


endef

install-file = install -D -m $(if $(findstring /bin/,$(word 2,$(subst :, ,$1))),755,644) \
	$(call source-of,$1) $(call target-of,$1)

check-tool:
	$(MAKE) -C tools/check O=$(out)/check

build-adapter: adapter
build-provider: provider check-tool
build-driver build-cm:

build-parts: $(addprefix build-,$(filter-out $(unknown-parts),$(PARTS)))

configure-parts: build-parts
	@mkdir -p $(configured)
	@for file in $(notdir $(filter $(configured)/%,$(foreach f,$(part-files),$(call source-of,$f)))); \
	do sed -e 's|@PREFIX@|$(PREFIX)|g; s|@SYSCONFDIR@|$(SYSCONFDIR)|g; s|@LIBDIR@|$(LIBDIR)|g' \
		-e 's|@VERSION@|$(version)|g' packaging/$$file.in >$(configured)/$$file || exit; done
	@$(if $(filter adapter,$(PARTS)),packaging/quote-help $(NATIVE_VERBENA) $(configured)/verbena.1)

install: configure-parts ## Install PARTS (adapter provider driver cm) under DESTDIR and PREFIX
	$(foreach f,$(part-files),@$(call install-file,$f)$(newline))
	$(foreach f,$(part-settings),@test -e $(call target-of,$f) || $(call install-file,$f)$(newline))
	@$(if $(filter provider,$(PARTS)),install -D -m 644 -t $(provider-directory) \
		"$$($(MAKE) -s -C tools/provider O=$(out)/provider print-library)")
	@echo "installed $(PARTS) under $(DESTDIR)$(PREFIX)"

own-directories = $(SYSCONFDIR)/verbena $(PREFIX)/src/verbena-$(version) \
	$(PREFIX)/src/verbena-cm-$(version) $(PREFIX)/include/verbena-cm $(share)/verbena-cm

uninstall: ## Remove what install put there, except a configuration that was edited
	@rm -f $(foreach f,$(part-files),$(call target-of,$f))
	$(foreach f,$(part-settings),@! cmp -s $(call source-of,$f) $(call target-of,$f) || \
		rm $(call target-of,$f)$(newline))
	@$(if $(filter provider,$(PARTS)),rm -f $(provider-directory)/libverbena-rdmav*.so)
	@for directory in $(own-directories); do [ ! -d "$(DESTDIR)$$directory" ] || \
		find "$(DESTDIR)$$directory" -type d -empty -delete; done

deb: ## Build the Debian packages in build/deb, and check them with lintian
	@VERBENA_PACKAGES="debhelper dh-dkms lintian" scripts/in-root packaging/build-debs
	@$(MAKE) lab-deb

.PHONY: check-tool build-adapter build-provider build-driver build-cm build-parts \
	configure-parts install uninstall deb
