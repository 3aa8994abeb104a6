# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

$(O)/verbs-model: $(wildcard *.c *.h)
	$(CC) -O2 -g -Wall -Wextra -Werror -Wno-unused-parameter -D_GNU_SOURCE -pthread -o $@ \
		$(filter %.c,$^) -libverbs -lrdmacm
