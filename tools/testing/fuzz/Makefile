# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Each NAME_fuzz.c becomes $(O)/NAME_fuzz, a libFuzzer program under ASan and UBSan.

O ?= ../../../build/fuzz
CC := clang
clang := -O1 -g -Wno-c23-extensions
CFLAGS := $(clang) -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
LDFLAGS := -fsanitize=fuzzer -Wl,--wrap=table_init

all: $(patsubst %.c,$(O)/%,$(wildcard *_fuzz.c))

include ../host/harness/harness.mk

# So that no input can have gigabytes copied. The harness's own branches are of no interest.
flags += -DGUEST_RAM_SIZE='(4ULL << 20)'
$(O)/harness/%.o: private CFLAGS := $(clang) -fsanitize=address

$(O)/frame_fuzz: private LDFLAGS += -Wl,--wrap=wire_icrc
$(O)/%_fuzz: $(O)/%_fuzz.o $(O)/fuzz.o $(O)/stage.o $(libraries)
	$(link) $(simulate)
