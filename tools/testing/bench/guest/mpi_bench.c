// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A ping-pong between two ranks. Prints as many samples of each figure as its argument says. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define SAMPLE_SECONDS	0.3
#define LARGE		(1 << 20)

enum { TAG_MORE, TAG_LAST };

static char buffer[LARGE];

/* On rank 0, returns the seconds that a message takes one way. */
static double ping_pong(int rank, int size)
{
	double start = MPI_Wtime();
	MPI_Status status = {};
	long rounds = 0;

	for (; status.MPI_TAG == TAG_MORE; rounds++) {
		if (!rank)
			MPI_Send(buffer, size, MPI_BYTE, 1,
				 MPI_Wtime() - start < SAMPLE_SECONDS ? TAG_MORE : TAG_LAST,
				 MPI_COMM_WORLD);
		MPI_Recv(buffer, size, MPI_BYTE, !rank, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
		if (rank)
			MPI_Send(buffer, size, MPI_BYTE, 0, status.MPI_TAG, MPI_COMM_WORLD);
	}
	return (MPI_Wtime() - start) / (double)rounds / 2;
}

int main(int argc, char **argv)
{
	long samples = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	/* The first is to connect and to warm up. */
	for (long i = 0; i <= samples; i++) {
		double small = ping_pong(rank, 64), large = ping_pong(rank, LARGE);

		if (i && !rank)
			printf("result mpi-lat %f\nresult mpi-1m %f\n", small * 1e6,
			       LARGE / large / 1e9);
	}
	return MPI_Finalize();
}
