/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the tests of on-demand paging share. */
#ifndef VERBS_TEST_PAGING_H
#define VERBS_TEST_PAGING_H

#include <sys/mman.h>

#include "fixture.h"

#define ON_DEMAND	(FULL_ACCESS | IBV_ACCESS_ON_DEMAND)
#define HUGE_PAGE	(2 * MiB)

/* Addresses that have no pages yet, aligned to a huge page. */
uint8_t *reserve(size_t size);
struct ibv_mr *on_demand_mr(void *addr, size_t size, unsigned int access);
/* Makes @end use @addr in @mr for its buffer. */
void use_memory(struct end *end, const struct ibv_mr *mr, void *addr);
/* Moves @length bytes between the two ends' buffers, and waits for both ends. */
void transfer(struct end *end, enum ibv_wr_opcode opcode, uint32_t length);

#endif /* VERBS_TEST_PAGING_H */
