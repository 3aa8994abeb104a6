# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# For the tests, the fuzzers and the benchmark: builds the adapter and the harness into
# $(O) with the includer's CC and CFLAGS, or with default-adapter set, the adapter with
# its own. A program depends on $(libraries) and is made with $(link).

harness := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
tree := $(harness)/../../../..
adapter := $(tree)/tools/adapter
MAKEFLAGS += --no-print-directory

flags := $(filter-out -I. -I../%,$(shell $(MAKE) -s -C $(adapter) print-flags)) \
	-Wno-missing-field-initializers -I. -I$(harness)/.. -I$(adapter) \
	-I$(tree)/tools/include -I$(tree)/include -I$(tree)/include/uapi
libs := $(shell $(MAKE) -s -C $(adapter) print-libs)
libraries := $(O)/libharness.a $(O)/adapter/libverbena.a

# The rule for an object's headers must hold however O is spelt the next time.
depend = -MMD -MP -MT '$$(O)/$(@:$(O)/%=%)'

ifneq ($(V),1)
quiet = @printf '  %-7s %s\n' $1 $(@:$(O)/%=%);
endif

compile = $(call quiet,CC) mkdir -p $(@D) && $(CC) $(flags) $(CFLAGS) $(depend) -c -o $@ $<
link = $(call quiet,LD) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(libraries) $(libs)
make-adapter = +@$(MAKE) -s -C $(adapter) O=$(abspath $(O))/adapter $(abspath $@) \
	$(if $(default-adapter),,CC='$(CC)' CFLAGS='$(CFLAGS)' TUNING=)
# What the engine in a simulation knows of time; see sim.c.
simulate := -Wl,--wrap=clock_gettime,--wrap=epoll_wait,--wrap=epoll_pwait2

$(O)/%.o: %.c
	$(compile)

$(O)/harness/%.o: $(harness)/%.c
	$(compile)

$(O)/libharness.a: $(patsubst $(harness)/%.c,$(O)/harness/%.o,$(wildcard $(harness)/*.c))
	$(call quiet,AR) rm -f $@ && $(AR) qcs $@ $^

$(O)/adapter/libverbena.a: FORCE
	$(make-adapter)

$(O)/adapter/verbena: $(O)/adapter/libverbena.a FORCE
	$(make-adapter)

print-flags:
	@echo $(flags)

.PHONY: all print-flags FORCE
.SECONDARY:
.DELETE_ON_ERROR:

-include $(wildcard $(O)/*.d $(addsuffix *.d,$(filter-out $(O)/adapter/,$(wildcard $(O)/*/))))
