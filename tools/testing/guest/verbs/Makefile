# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

flags := -O2 -g -Wall -Wextra -Werror -Wno-unused-parameter -Wno-override-init -D_GNU_SOURCE \
	-I../../../include -I../../../../include -I../../../../include/uapi -pthread
objects := $(patsubst %.c,$(O)/verbs/%.o,$(wildcard *.c))

$(O)/verbs-test: $(objects)
	$(CC) -pthread -o $@ $^ -libverbs -lcmocka

$(O)/verbs/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(flags) -MMD -MP -c -o $@ $<

-include $(objects:.o=.d)
