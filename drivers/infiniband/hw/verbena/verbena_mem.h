/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Memory that the adapter reaches: the driver's own, a process's, and their page tables. */
#ifndef VERBENA_MEM_H
#define VERBENA_MEM_H

#include <rdma/ib_umem.h>

#include "verbena.h"

struct verbena_chunk {
	struct page *page;
	dma_addr_t dma;
};

/*
 * Zeroed DMA memory that is not physically contiguous, and never goes through a bounce buffer.
 * It is made of chunks of 1 << @shift bytes, of which the last may be shorter.
 */
struct verbena_mem {
	struct verbena_chunk *chunks;
	size_t size;
	unsigned int shift;
};

/* One table of bus addresses, of up to VERBENA_TABLE_ENTRIES. */
struct verbena_table {
	__le64 *entries;
	dma_addr_t dma;
	struct dma_pool *pool;		/* or NULL, if it is a page that @page_owner mapped */
	struct device *page_owner;
};

/* A tree of page tables, and the struct verbena_hw_buf that tells the adapter of it. */
struct verbena_tree {
	struct verbena_hw_buf hw;
	struct verbena_table root;
	struct verbena_mem *lower;	/* the levels below the root, leaves first */
};

/* The memory of a ring. A kernel ring has @va and @mem, and a process's has @umem. */
struct verbena_ring_mem {
	void *va;
	struct verbena_mem mem;
	struct ib_umem *umem;
	struct verbena_tree tree;
	struct verbena_ring_shape shape;
};

int verbena_pools_init(struct verbena_adapter *adapter);

int verbena_mem_alloc(struct verbena_adapter *adapter, struct verbena_mem *mem, size_t size,
		      unsigned int shift, gfp_t gfp);
void verbena_mem_free(struct verbena_adapter *adapter, struct verbena_mem *mem);

struct ib_umem *verbena_pin(struct ib_device *ibdev, u64 start, u64 length, int access);
void verbena_unpin(struct ib_umem *umem);

int verbena_table_get(struct verbena_adapter *adapter, struct verbena_table *table,
		      unsigned int entries);
void verbena_table_put(struct verbena_table *table);

int verbena_tree_from_mem(struct verbena_adapter *adapter, struct verbena_tree *tree,
			  const struct verbena_mem *mem, size_t offset, size_t length);
int verbena_tree_from_umem(struct ib_device *ibdev, struct verbena_tree *tree,
			   struct ib_umem *umem);
void verbena_tree_free(struct verbena_adapter *adapter, struct verbena_tree *tree);

int verbena_ring_alloc(struct verbena_adapter *adapter, struct verbena_ring_mem *ring,
		       struct verbena_ring_shape shape);
int verbena_ring_pin(struct ib_device *ibdev, struct verbena_ring_mem *ring,
		     const struct verbena_ib_ring *user, u32 max_entries);
void verbena_ring_free(struct verbena_adapter *adapter, struct verbena_ring_mem *ring);

static inline struct verbena_hw_ring verbena_ring_describe(const struct verbena_ring_mem *ring)
{
	return (struct verbena_hw_ring) {
		.buf = ring->tree.hw,
		.log_entries = ring->shape.log_entries,
		.log_stride = ring->shape.log_stride,
	};
}

#endif /* VERBENA_MEM_H */
