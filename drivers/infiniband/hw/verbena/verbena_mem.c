// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory that the adapter reaches: the driver's own, a process's, and their page trees. */

#include <linux/device.h>
#include <linux/dmapool.h>
#include <linux/iommu-dma.h>
#include <linux/vmalloc.h>

#include "verbena_mem.h"

/* The largest chunk that the page allocator tries hard to find. */
#define VERBENA_CHUNK_SHIFT	(PAGE_SHIFT + PAGE_ALLOC_COSTLY_ORDER)
#define VERBENA_SMALL_TABLE	32
#define VERBENA_TABLE_BYTES	(VERBENA_TABLE_ENTRIES * sizeof(__le64))

int verbena_pools_init(struct verbena_adapter *adapter)
{
	static const size_t sizes[VERBENA_POOLS] = {
		[VERBENA_POOL_SMALL] = VERBENA_SMALL_TABLE * sizeof(__le64),
		[VERBENA_POOL_FULL] = VERBENA_TABLE_BYTES,
	};
	int i;

	for (i = 0; i < VERBENA_POOLS; i++) {
		adapter->table_pools[i] = dmam_pool_create("verbena_tables", adapter->bus_dev,
							   sizes[i], sizes[i], 0);
		if (!adapter->table_pools[i])
			return -ENOMEM;
	}
	return 0;
}

int verbena_table_get(struct verbena_adapter *adapter, struct verbena_table *table,
		      unsigned int entries)
{
	table->pool = adapter->table_pools[entries <= VERBENA_SMALL_TABLE ?
					   VERBENA_POOL_SMALL : VERBENA_POOL_FULL];
	table->entries = dma_pool_alloc(table->pool, GFP_KERNEL, &table->dma);
	return table->entries ? 0 : -ENOMEM;
}

void verbena_table_put(struct verbena_table *table)
{
	if (table->entries)
		dma_pool_free(table->pool, table->entries, table->dma);
	table->entries = NULL;
}

static size_t verbena_mem_chunks(const struct verbena_mem *mem)
{
	return DIV_ROUND_UP(mem->size, BIT(mem->shift));
}

static size_t verbena_chunk_size(const struct verbena_mem *mem, size_t chunk)
{
	return min(mem->size - (chunk << mem->shift), BIT(mem->shift));
}

static dma_addr_t verbena_mem_dma(const struct verbena_mem *mem, size_t offset)
{
	return mem->chunks[offset >> mem->shift].dma + (offset & (BIT(mem->shift) - 1));
}

static void *verbena_mem_at(const struct verbena_mem *mem, size_t offset)
{
	return page_address(mem->chunks[offset >> mem->shift].page) +
	       (offset & (BIT(mem->shift) - 1));
}

void verbena_mem_free(struct verbena_adapter *adapter, struct verbena_mem *mem)
{
	size_t i;

	if (!mem->chunks)
		return;

	for (i = 0; i < verbena_mem_chunks(mem) && mem->chunks[i].page; i++)
		dma_free_pages(adapter->bus_dev, verbena_chunk_size(mem, i),
			       mem->chunks[i].page, mem->chunks[i].dma, DMA_BIDIRECTIONAL);
	kvfree(mem->chunks);
	mem->chunks = NULL;
}

/*
 * Unlike dma_alloc_coherent(), this gives pages, which can be joined by vmap(). The
 * adapter runs on the CPUs of the same machine, so they need no cache maintenance.
 */
int verbena_mem_alloc(struct verbena_adapter *adapter, struct verbena_mem *mem, size_t size,
		      unsigned int shift, gfp_t gfp)
{
	size_t i;

	mem->size = PAGE_ALIGN(size);
	mem->shift = shift;
	mem->chunks = kvcalloc(verbena_mem_chunks(mem), sizeof(*mem->chunks), gfp);
	if (!mem->chunks)
		return -ENOMEM;

	for (i = 0; i < verbena_mem_chunks(mem); i++) {
		struct verbena_chunk *chunk = &mem->chunks[i];

		chunk->page = dma_alloc_pages(adapter->bus_dev, verbena_chunk_size(mem, i),
					      &chunk->dma, DMA_BIDIRECTIONAL, gfp);
		if (!chunk->page) {
			verbena_mem_free(adapter, mem);
			return -ENOMEM;
		}
	}
	return 0;
}

void verbena_tree_free(struct verbena_adapter *adapter, struct verbena_tree *tree)
{
	int level;

	if (tree->lower)
		for (level = 0; level < tree->hw.levels - 1; level++)
			verbena_mem_free(adapter, &tree->lower[level]);
	kfree(tree->lower);
	verbena_table_put(&tree->root);
	memset(tree, 0, sizeof(*tree));
}

/* Level 0 holds the leaves. */
static void verbena_tree_set(struct verbena_tree *tree, int level, size_t index, dma_addr_t addr)
{
	__le64 *entry;

	if (level == tree->hw.levels - 1)
		entry = &tree->root.entries[index];
	else
		entry = verbena_mem_at(&tree->lower[level], index * sizeof(*entry));
	*entry = cpu_to_le64(addr);
}

/* Builds all of a tree but its leaves. */
static int verbena_tree_alloc(struct verbena_adapter *adapter, struct verbena_tree *tree,
			      size_t pages, unsigned int page_shift, u32 offset)
{
	int levels = max(DIV_ROUND_UP(order_base_2(pages), VERBENA_TABLE_SHIFT), 1);
	size_t entries = pages, i;
	int level, err;

	if (levels > VERBENA_MAX_LEVELS)
		return -EINVAL;

	*tree = (struct verbena_tree) {
		.hw = { .offset = cpu_to_le32(offset), .page_shift = page_shift, .levels = levels },
	};
	if (levels > 1) {
		tree->lower = kcalloc(levels - 1, sizeof(*tree->lower), GFP_KERNEL);
		if (!tree->lower)
			return -ENOMEM;
	}

	for (level = 0; level < levels; level++) {
		if (level == levels - 1)
			err = verbena_table_get(adapter, &tree->root, entries);
		else
			err = verbena_mem_alloc(adapter, &tree->lower[level],
						entries * sizeof(__le64), VERBENA_CHUNK_SHIFT,
						GFP_KERNEL);
		if (err) {
			verbena_tree_free(adapter, tree);
			return err;
		}

		for (i = 0; level && i < entries; i++)
			verbena_tree_set(tree, level, i,
					 verbena_mem_dma(&tree->lower[level - 1],
							 i * VERBENA_TABLE_BYTES));
		entries = DIV_ROUND_UP(entries, VERBENA_TABLE_ENTRIES);
	}

	tree->hw.addr = cpu_to_le64(tree->root.dma);
	return 0;
}

static void verbena_tree_contiguous(struct verbena_tree *tree, dma_addr_t addr)
{
	*tree = (struct verbena_tree) {
		.hw = { .addr = cpu_to_le64(addr), .page_shift = VERBENA_MIN_PAGE_SHIFT },
	};
}

int verbena_tree_from_mem(struct verbena_adapter *adapter, struct verbena_tree *tree,
			  const struct verbena_mem *mem, size_t offset, size_t length)
{
	size_t first = offset >> mem->shift, last = (offset + length - 1) >> mem->shift, i;
	int err;

	if (first == last) {
		verbena_tree_contiguous(tree, verbena_mem_dma(mem, offset));
		return 0;
	}

	err = verbena_tree_alloc(adapter, tree, last - first + 1, mem->shift,
				 offset - (first << mem->shift));
	if (err)
		return err;

	for (i = first; i <= last; i++)
		verbena_tree_set(tree, 0, i - first, mem->chunks[i].dma);
	return 0;
}

/* A process never syncs its memory, so the adapter would see only a stale copy. */
static bool verbena_umem_bounces(struct verbena_adapter *adapter, struct ib_umem *umem)
{
	struct scatterlist *sg;
	int i;

	/* An IOMMU maps whole pages in place, though dma_need_sync() cannot tell. */
	if (use_dma_iommu(adapter->bus_dev))
		return false;

	for_each_sgtable_dma_sg(&umem->sgt_append.sgt, sg, i)
		if (dma_need_sync(adapter->bus_dev, sg_dma_address(sg)))
			return true;
	return false;
}

int verbena_tree_from_umem(struct verbena_adapter *adapter, struct verbena_tree *tree,
			   struct ib_umem *umem)
{
	struct sg_table *sgt = &umem->sgt_append.sgt;
	struct ib_block_iter iter;
	unsigned long page_size;
	size_t i = 0;
	int err;

	if (verbena_umem_bounces(adapter, umem)) {
		dev_warn_once(adapter->bus_dev,
			      "user memory cannot be registered through bounce buffers\n");
		return -EOPNOTSUPP;
	}

	if (sgt->nents == 1) {
		verbena_tree_contiguous(tree, sg_dma_address(sgt->sgl) + ib_umem_offset(umem));
		return 0;
	}

	/* The adapter takes the offset apart from the IOVA, which thus limits no page size. */
	page_size = ib_umem_find_best_pgsz(umem, GENMASK(VERBENA_MAX_PAGE_SHIFT, PAGE_SHIFT),
					   umem->address);
	if (!page_size)
		return -EINVAL;

	err = verbena_tree_alloc(adapter, tree, ib_umem_num_dma_blocks(umem, page_size),
				 ilog2(page_size), ib_umem_dma_offset(umem, page_size));
	if (err)
		return err;

	rdma_umem_for_each_dma_block(umem, &iter, page_size)
		verbena_tree_set(tree, 0, i++, rdma_block_iter_dma_address(&iter));
	return 0;
}

static void *verbena_mem_vmap(const struct verbena_mem *mem)
{
	size_t count = mem->size >> PAGE_SHIFT, i;
	struct page **pages;
	void *va;

	if (verbena_mem_chunks(mem) == 1)
		return verbena_mem_at(mem, 0);

	pages = kvmalloc_array(count, sizeof(*pages), GFP_KERNEL);
	if (!pages)
		return NULL;

	for (i = 0; i < count; i++)
		pages[i] = virt_to_page(verbena_mem_at(mem, i << PAGE_SHIFT));
	va = vmap(pages, count, VM_MAP, PAGE_KERNEL);
	kvfree(pages);
	return va;
}

/* Also takes a ring that is absent or half built. */
void verbena_ring_free(struct verbena_adapter *adapter, struct verbena_ring_mem *ring)
{
	verbena_tree_free(adapter, &ring->tree);
	if (is_vmalloc_addr(ring->va))
		vunmap(ring->va);
	verbena_mem_free(adapter, &ring->mem);
	ib_umem_release(ring->umem);
	memset(ring, 0, sizeof(*ring));
}

int verbena_ring_alloc(struct verbena_adapter *adapter, struct verbena_ring_mem *ring,
		       struct verbena_ring_shape shape)
{
	size_t size = verbena_shape_bytes(shape);
	int err;

	*ring = (struct verbena_ring_mem) { .shape = shape };

	err = verbena_mem_alloc(adapter, &ring->mem, size, VERBENA_CHUNK_SHIFT, GFP_KERNEL);
	if (err)
		goto err_free;

	ring->va = verbena_mem_vmap(&ring->mem);
	if (!ring->va) {
		err = -ENOMEM;
		goto err_free;
	}

	err = verbena_tree_from_mem(adapter, &ring->tree, &ring->mem, 0, size);
	if (err)
		goto err_free;
	return 0;

err_free:
	verbena_ring_free(adapter, ring);
	return err;
}

int verbena_ring_pin(struct ib_device *ibdev, struct verbena_ring_mem *ring,
		     const struct verbena_ib_ring *user, u32 max_entries)
{
	struct verbena_adapter *adapter = to_adapter(ibdev);
	struct ib_umem *umem;
	int err;

	if (!PAGE_ALIGNED(user->addr) || user->log_entries > ilog2(max_entries) ||
	    user->log_stride < VERBENA_MIN_LOG_STRIDE ||
	    user->log_stride > VERBENA_MAX_LOG_STRIDE ||
	    !mem_is_zero(user->reserved, sizeof(user->reserved)))
		return -EINVAL;

	*ring = (struct verbena_ring_mem) {
		.shape.log_entries = user->log_entries,
		.shape.log_stride = user->log_stride,
	};

	umem = ib_umem_get_va(ibdev, user->addr, verbena_shape_bytes(ring->shape),
			      IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(umem))
		return PTR_ERR(umem);
	ring->umem = umem;

	err = verbena_tree_from_umem(adapter, &ring->tree, umem);
	if (err)
		verbena_ring_free(adapter, ring);
	return err;
}
