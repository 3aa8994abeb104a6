# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Builds $(O)/lab-agent. It is static, so that it runs on any root file system.

O ?= ../../build/agent

objects := $(patsubst %.c,$(O)/%.o,$(wildcard *.c))

$(O)/lab-agent: $(objects)
	$(CC) -static -s -o $@ $^

$(O)/%.o: %.c $(wildcard *.h) Makefile
	@mkdir -p $(@D)
	$(CC) -O2 -D_GNU_SOURCE -Wall -Wextra -Wno-unused-parameter -Werror -c -o $@ $<

.DELETE_ON_ERROR:
