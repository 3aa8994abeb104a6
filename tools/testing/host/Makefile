# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Each NAME_test.c becomes $(O)/NAME_test, a cmocka program that prints TAP, under ASan and
# UBSan. Other C files here hold what several tests share. `make NAME_test` runs one.

O ?= ../../../build/host
CFLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

tests := $(patsubst %.c,%,$(wildcard *_test.c))
shared := $(patsubst %.c,$(O)/%.o,$(filter-out %_test.c,$(wildcard *.c)))

# interleave.c single-steps the engine with x86's trap flag.
ifeq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
tests := $(filter-out $(basename $(shell grep -l interleave.h *_test.c)),$(tests))
shared := $(filter-out $(O)/interleave.o,$(shared))
endif

all: $(tests:%=$(O)/%) $(O)/adapter/verbena

include harness/harness.mk

$(O)/libshared.a: $(shared)
	$(call quiet,AR) rm -f $@ && $(AR) qcs $@ $^

$(O)/%_test: private libraries := $(O)/libshared.a $(libraries)
$(O)/%_test: $(O)/%_test.o $(O)/libshared.a $(libraries)
	$(link) $(simulate) -lcmocka

$(tests): %: $(O)/% $(O)/adapter/verbena
	@$<

.PHONY: $(tests)
