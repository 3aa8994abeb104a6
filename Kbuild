# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The out-of-tree build. Kconfig does not run here, so its symbols are set below.

export CONFIG_INFINIBAND_VERBENA ?= m
export CONFIG_INFINIBAND_VERBENA_CM ?= m
export CONFIG_SAMPLE_VERBENA ?= m
ifneq ($(CONFIG_NET_UDP_TUNNEL),)
export CONFIG_INFINIBAND_VERBENA_LOCAL ?= $(CONFIG_INFINIBAND_VERBENA)
endif
ifneq ($(CONFIG_KUNIT),)
export CONFIG_INFINIBAND_VERBENA_KUNIT_TEST ?= m
endif

subdir-ccflags-y += -I$(src)/include -I$(src)/include/uapi

# Older kernels. The kernel's own directories come first, so its headers win over these.
include $(src)/include/compat/probes.mk
subdir-ccflags-y += $(verbena-features) -I$(src)/include/compat -include verbena_compat.h

# A package may ship only some of the directories.
verbena-dirs := drivers/infiniband/hw/verbena drivers/infiniband/cm samples kunit \
		tools/testing/modules
obj-m += $(foreach dir,$(verbena-dirs), \
	   $(if $(wildcard $(src)/$(dir)/Kbuild $(src)/$(dir)/Makefile),$(dir)/))
