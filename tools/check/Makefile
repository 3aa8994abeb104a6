# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Builds $(O)/verbena-check.

O ?= ../../build/check
CFLAGS ?= -O2 -g
WERROR ?= -Werror

flags := -std=gnu11 -D_GNU_SOURCE -I../include -I../../include \
	-Wall -Wextra -Wshadow $(WERROR)

$(O)/verbena-check: check.c ../../include/rdma/verbena_hw.h Makefile
	@mkdir -p $(@D)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $<
