# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The benchmark's programs: verbena-bench for the host, with the adapter as it is shipped
# beside it, and two for the guests.

O ?= ../../../build/bench
CFLAGS := -O2 -g
default-adapter := yes

all: $(addprefix $(O)/,verbena-bench adapter/verbena verbs-bench mpi-bench)

include ../host/harness/harness.mk

$(O)/verbena-bench: $(patsubst %.c,$(O)/%.o,$(wildcard native/*.c)) $(libraries)
	$(link) -pthread

$(O)/verbs-bench: $(O)/guest/verbs_bench.o
	$(call quiet,LD) $(CC) -o $@ $< -lrdmacm -libverbs

$(O)/mpi-bench: guest/mpi_bench.c
	$(call quiet,MPICC) mkdir -p $(@D) && mpicc $(CFLAGS) -Wall -Wextra -Werror -o $@ $<
