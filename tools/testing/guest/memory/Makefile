# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

adapter := ../../../adapter
flags := -O2 -g -Wall -Wextra -Werror -Wno-unused-parameter -Wno-override-init -D_GNU_SOURCE \
	-I$(adapter) -I../verbs -I../../../include -I../../../../include -pthread

vpath %.c ../verbs $(adapter)/bus $(adapter)/base

all: $(O)/scattered-mr $(O)/spanning-mr $(O)/hugetlb-dma

$(O)/%-mr: $(addprefix $(O)/memory/,%_mr.o transfer.o fixture.o)
	$(CC) -pthread -o $@ $^ -libverbs -lcmocka

$(O)/hugetlb-dma: $(addprefix $(O)/memory/,hugetlb_dma.o dma.o release.o)
	$(CC) -pthread -o $@ $^

$(O)/memory/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(flags) -MMD -MP -c -o $@ $<

.PHONY: all
.SECONDARY:

-include $(wildcard $(O)/memory/*.d)
