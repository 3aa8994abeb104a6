# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Each NAME_test.c becomes $(O)/NAME_test, a cmocka program that prints TAP, under ASan and
# UBSan. Other C files here hold what several tests share. `make NAME_test` runs one.

O ?= ../../../build/host
CFLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

tests := $(patsubst %.c,%,$(wildcard *_test.c))
shared := $(patsubst %.c,$(O)/%.o,$(filter-out %_test.c,$(wildcard *.c)))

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
