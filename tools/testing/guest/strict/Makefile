# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

flags := -g -Wall -Wextra -Werror -Wno-unused-parameter -D_GNU_SOURCE
bugs := bugs.c pair.c pair.h

all: $(addprefix $(O)/strict-,bugs bugs-O0 bugs-asan card)

# The source lines must be right with and without optimisation.
$(O)/strict-bugs: $(bugs)
	$(CC) -O2 -fno-optimize-sibling-calls $(flags) -o $@ $(filter %.c,$^) -libverbs

$(O)/strict-bugs-O0: $(bugs)
	$(CC) -O0 $(flags) -o $@ $(filter %.c,$^) -libverbs

$(O)/strict-bugs-asan: $(bugs)
	$(CC) -O0 -fsanitize=address $(flags) -o $@ $(filter %.c,$^) -libverbs

$(O)/strict-card: card.c pair.c pair.h
	$(CC) -O1 $(flags) -o $@ $(filter %.c,$^) -libverbs
