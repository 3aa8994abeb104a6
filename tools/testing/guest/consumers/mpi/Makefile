# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

$(O)/mpi_collectives: mpi_collectives.c
	mpicc -O2 -Wall -Wextra -Werror -o $@ $<
