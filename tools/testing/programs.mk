# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The programs of the guest tests. The runner builds them into O and puts them on the guests' PATH.
# A directory under guest/ either has a Makefile, or each of its C files is a program.

own-makefile := $(dir $(shell find guest -name Makefile))
sources := $(filter-out $(own-makefile:=%),$(shell find guest -name '*.c'))
headers := $(shell find guest ../../include -name '*.h')

vpath %.c $(dir $(sources))

all: $(addprefix $(O)/,$(notdir $(sources:.c=))) $(own-makefile)

$(own-makefile):
	$(MAKE) -C $@ O=$(O)

$(O)/%: %.c $(headers)
	$(CC) -O2 -g -Wall -Wextra -Werror -Wno-unused-parameter -D_GNU_SOURCE -I../include \
		-I../../include -I../../include/uapi -pthread -c -o $@.o $<
	$(CC) -pthread -o $@ $@.o -Wl,--as-needed -libverbs -lrdmacm -libumad -lcmocka

.PHONY: all $(own-makefile)
