# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The native benchmark, $(O)/verbena-bench, and beside it the adapter as it is shipped.

O ?= ../../../build/bench
CFLAGS := -O2 -g
default-adapter := yes

all: $(O)/verbena-bench $(O)/adapter/verbena

include ../host/harness/harness.mk

$(O)/verbena-bench: $(patsubst %.c,$(O)/%.o,$(wildcard *.c)) $(libraries)
	$(link) -pthread
