# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Builds $(O)/verbena, and $(O)/libverbena.a with everything but main() for
# tests and fuzzers. Whoever links the library needs "make -s print-libs" too.

O ?= ../../build/adapter
PKG_CONFIG ?= pkg-config
# gcc takes code that lies behind many checks for rare and compiles it for size, but a message
# that passes all its checks is the common case. It also gathers small fields into vectors by way
# of the stack, and each such load stalls until the stores before it are done.
TUNING := -flto=auto --param=hot-bb-frequency-fraction=1000000000 -fno-tree-slp-vectorize
CFLAGS ?= -O2 -g -fstack-protector-strong -D_FORTIFY_SOURCE=2
WERROR ?= -Werror

packages := json-c libseccomp libpcap libdeflate libsystemd
libs := $(shell $(PKG_CONFIG) --libs $(packages))
flags := -std=gnu11 -D_GNU_SOURCE -I. -I../include -I../../include -I../../include/uapi \
	-fno-strict-aliasing \
	-Wall -Wextra -Wno-unused-parameter -Wshadow -Wmissing-prototypes -Wvla $(WERROR) \
	$(shell $(PKG_CONFIG) --cflags $(packages))

sources := $(sort $(wildcard */*.c */*/*.c))
objects := $(sources:%.c=$(O)/%.o)
main := $(O)/cli/main.o

# The rule for an object's headers must hold however O is spelt the next time.
depend = -MMD -MP -MT '$$(O)/$(@:$(O)/%=%)'

ifneq ($(V),1)
quiet = @printf '  %-7s %s\n' $1 $(@:$(O)/%=%);
endif

all: $(O)/verbena $(O)/libverbena.a

$(O)/verbena: $(objects)
	$(call quiet,LD) $(CC) $(TUNING) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(libs)

$(O)/libverbena.a: $(filter-out $(main),$(objects))
	$(call quiet,AR) rm -f $@ && $(AR) qcs $@ $^

$(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(flags) $(TUNING) $(CPPFLAGS) $(CFLAGS) $(depend) -c -o $@ $<

print-flags:
	@echo $(flags)

print-libs:
	@echo $(libs)

clean:
	rm -f $(O)/verbena $(O)/libverbena.a $(objects) $(objects:.o=.d)

.PHONY: all print-flags print-libs clean
.DELETE_ON_ERROR:

-include $(objects:.o=.d)
