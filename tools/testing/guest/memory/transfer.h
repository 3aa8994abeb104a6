/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef MEMORY_TEST_TRANSFER_H
#define MEMORY_TEST_TRANSFER_H

#include "fixture.h"

#define PAGE		(4 * KiB)

/* A READ or WRITE of all of @local, after which each page must be in its place. */
void transfer(struct end *end, enum ibv_wr_opcode opcode, const struct ibv_mr *local,
	      const struct ibv_mr *remote);

#endif /* MEMORY_TEST_TRANSFER_H */
