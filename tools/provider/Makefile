# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Builds $(O)/libverbena-rdmavNN.so. libibverbs does not install the headers that a
# provider needs, so RDMA_CORE_SRC names the source of the installed version.
#
# With PORTABLE=1, builds the lab's provider instead: $(O)/libverbena-portable.so, which
# any libibverbs from rdma-core 39 to 65 can load. portable/library.h says how.

O ?= ../../build/provider
CFLAGS ?= -O2 -g
WERROR ?= -Werror
NM ?= nm
RDMA_CORE_SRC ?= /usr/src/rdma-core

ifeq ($(wildcard $(RDMA_CORE_SRC)/libibverbs/driver.h),)
$(error no rdma-core source in $(RDMA_CORE_SRC): unpack the installed version \
	("apt-get source rdma-core") and set RDMA_CORE_SRC)
endif

source := $(abspath $(RDMA_CORE_SRC))
abi := $(shell sed -n 's/^set.IBVERBS_PABI_VERSION "\([0-9]*\)".*/\1/p' $(source)/CMakeLists.txt)
variant := $(if $(PORTABLE),portable,rdmav$(abi))
library := $(O)/libverbena-$(variant).so
private := $(O)/$(variant)/include

# Under emulation each jump to another page costs a look-up, so no function crosses one.
LAYOUT ?= -falign-functions=4096:4096:16 -flimit-function-alignment -fno-plt

# For strict mode's source lines. It comes with gcc, and is linked statically so that the
# provider loads on a system that has nothing but libibverbs.
libbacktrace := -Wl,--exclude-libs,libbacktrace.a -lbacktrace
gcc-headers := $(shell gcc -print-file-name=include)

flags := -std=gnu11 -D_GNU_SOURCE -fPIC -fvisibility=hidden -fno-strict-aliasing $(LAYOUT) \
	-I$(abspath ../include) -I$(abspath ../../include) -I$(abspath ../../include/uapi) \
	-isystem $(abspath $(private)) -isystem $(source)/kernel-headers -isystem $(source) \
	-idirafter $(gcc-headers) \
	-Wall -Wextra -Wno-unused-parameter -Wshadow -Wmissing-prototypes $(WERROR) \
	$(if $(PORTABLE),-DVERBENA_PORTABLE)

sources := $(sort $(wildcard *.c strict/*.c $(if $(PORTABLE),portable/*.c)))
objects := $(sources:%.c=$(O)/$(variant)/%.o)

# The rule for an object's headers must hold however O is spelt the next time.
depend = -MMD -MP -MT '$$(O)/$(@:$(O)/%=%)'

ifneq ($(V),1)
quiet = @printf '  %-7s %s\n' $1 $(@F);
endif

all: $(library)

$(library): $(objects) $(if $(PORTABLE),$(O)/portable/stubs.o)
	$(call quiet,LD) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs -o $@ $^ $(libbacktrace) \
		$(if $(PORTABLE),,-libverbs)

$(O)/$(variant)/%.o: %.c Makefile $(private)/config.h
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(flags) $(CPPFLAGS) $(CFLAGS) $(depend) -c -o $@ $<

# A stub for each function of libibverbs that the objects call and do not define.
$(O)/portable/stubs.o: portable/stubs.S $(objects)
	@$(CC) -r -o $@ $(objects)
	@$(NM) -u $@ | sed -n 's/.* U \(_*\(ibv\|verbs\|execute\)_.*\)/stub \1/p' >$(@D)/stubs.inc
	$(call quiet,AS) $(CC) -I$(@D) -c -o $@ $<

# Checked on every run, since the source or the installed library may have changed. The file
# is replaced, and so the objects are rebuilt, only if the private headers are different.
$(private)/config.h: FORCE
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' LDFLAGS='$(LDFLAGS)' ./configure $(source) $(@D).new
	@if diff -rq $(@D).new $(@D) >/dev/null 2>&1; then rm -r $(@D).new; \
	else rm -rf $(@D) && mv $(@D).new $(@D); fi

print-library:
	@echo $(library)

.PHONY: all print-library FORCE
.DELETE_ON_ERROR:

-include $(objects:.o=.d)
