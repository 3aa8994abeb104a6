# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Builds $(O)/libverbena-rdmavNN.so. libibverbs does not install the headers that a
# provider needs, so RDMA_CORE_SRC names the source of the installed version.

O ?= ../../build/provider
CFLAGS ?= -O2 -g
WERROR ?= -Werror
RDMA_CORE_SRC ?= /usr/src/rdma-core

ifeq ($(wildcard $(RDMA_CORE_SRC)/libibverbs/driver.h),)
$(error no rdma-core source in $(RDMA_CORE_SRC): unpack the installed version \
	("apt-get source rdma-core") and set RDMA_CORE_SRC)
endif

source := $(abspath $(RDMA_CORE_SRC))
abi := $(shell sed -n 's/^set.IBVERBS_PABI_VERSION "\([0-9]*\)".*/\1/p' $(source)/CMakeLists.txt)
library := $(O)/libverbena-rdmav$(abi).so
private := $(O)/include-$(abi)

# Under emulation each jump to another page costs a look-up, so no function crosses one.
LAYOUT ?= -falign-functions=4096:4096:16 -flimit-function-alignment -fno-plt

flags := -std=gnu11 -D_GNU_SOURCE -fPIC -fvisibility=hidden -fno-strict-aliasing $(LAYOUT) \
	-I$(abspath ../include) -I$(abspath ../../include) -I$(abspath ../../include/uapi) \
	-isystem $(abspath $(private)) -isystem $(source)/kernel-headers -isystem $(source) \
	-Wall -Wextra -Wno-unused-parameter -Wshadow -Wmissing-prototypes $(WERROR)

objects := $(patsubst %.c,$(O)/abi-$(abi)/%.o,$(sort $(wildcard *.c)))

# The rule for an object's headers must hold however O is spelt the next time.
depend = -MMD -MP -MT '$$(O)/$(@:$(O)/%=%)'

ifneq ($(V),1)
quiet = @printf '  %-7s %s\n' $1 $(@F);
endif

all: $(library)

$(library): $(objects)
	$(call quiet,LD) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs -o $@ $^ -libverbs

$(O)/abi-$(abi)/%.o: %.c Makefile $(private)/config.h
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(flags) $(CPPFLAGS) $(CFLAGS) $(depend) -c -o $@ $<

# The part of rdma-core's own build that its private headers rely on.
$(private)/config.h:
	@mkdir -p $(@D)/infiniband $(@D)/kernel-abi
	@cp $(addprefix $(source)/libibverbs/,driver.h kern-abi.h cmd_ioctl.h) $(@D)/infiniband
	@python3 $(source)/buildlib/make_abi_structs.py \
		$(source)/kernel-headers/rdma/ib_user_verbs.h $(@D)/kernel-abi/ib_user_verbs.h
	$(call quiet,GEN) printf '#define %s\n' 'IBVERBS_PABI_VERSION $(abi)' 'HAVE_TYPEOF 1' \
		'HAVE_ISBLANK 1' 'HAVE_BUILTIN_TYPES_COMPATIBLE_P 1' \
		'HAVE_FUNC_ATTRIBUTE_ALWAYS_INLINE 1' > $@

print-library:
	@echo $(library)

.PHONY: all print-library
.DELETE_ON_ERROR:

-include $(objects:.o=.d)
