// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* All-to-all and all-reduce, from eager sizes to rendezvous ones, with every element checked. */
#include <err.h>
#include <mpi.h>

#define MAX_RANKS	4
#define MAX_COUNT	(256 * 1024)

static int out[MAX_RANKS * MAX_COUNT], in[MAX_RANKS * MAX_COUNT];
static int rank, ranks;

static int element(int from, int to, int index)
{
	return (index * MAX_RANKS + from) * MAX_RANKS + to;
}

static void exchange(int count)
{
	for (int i = 0; i < ranks * count; i++)
		out[i] = element(rank, i / count, i % count);
	MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
	for (int i = 0; i < ranks * count; i++)
		if (in[i] != element(i / count, rank, i % count))
			errx(1, "all-to-all of %d: element %d is wrong", count, i);

	MPI_Allreduce(out, in, count, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++)
		if (in[i] != element(ranks - 1, 0, i))
			errx(1, "all-reduce of %d: element %d is wrong", count, i);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (ranks != MAX_RANKS)
		errx(1, "started with %d ranks, not %d", ranks, MAX_RANKS);
	for (int count = 1; count <= MAX_COUNT; count *= 64)
		exchange(count);
	return MPI_Finalize();
}
