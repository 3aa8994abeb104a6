// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory that the adapter reaches: the driver's own, a process's, and their page tables. */

#include <linux/device.h>
#include <linux/dmapool.h>
#include <linux/iommu-dma.h>
#include <linux/vmalloc.h>
#include <rdma/ib_umem.h>
#include <rdma/iter.h>

#include "verbena_mem.h"

/* Larger allocations than this fail easily once memory is fragmented. */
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

/*
 * A DMA pool keeps its list of free blocks inside them, where an adapter could rewrite it. A
 * link's adapter is not trusted, so there each table gets a page that it can only read.
 */
static int verbena_table_get_page(struct verbena_adapter *adapter, struct verbena_table *table)
{
	struct page *page = dma_alloc_pages(adapter->bus_dev, PAGE_SIZE, &table->dma, DMA_TO_DEVICE,
					    GFP_KERNEL);

	if (!page)
		return -ENOMEM;

	table->entries = page_address(page);
	table->pool = NULL;
	table->page_owner = adapter->bus_dev;
	return 0;
}

int verbena_table_get(struct verbena_adapter *adapter, struct verbena_table *table,
		      unsigned int entries)
{
	if (verbena_is_soft(adapter))
		return verbena_table_get_page(adapter, table);

	table->pool = adapter->table_pools[entries <= VERBENA_SMALL_TABLE ?
					   VERBENA_POOL_SMALL : VERBENA_POOL_FULL];
	table->entries = dma_pool_alloc(table->pool, GFP_KERNEL, &table->dma);
	return table->entries ? 0 : -ENOMEM;
}

void verbena_table_put(struct verbena_table *table)
{
	if (table->entries && table->pool)
		dma_pool_free(table->pool, table->entries, table->dma);
	else if (table->entries)
		dma_free_pages(table->page_owner, PAGE_SIZE, virt_to_page(table->entries),
			       table->dma, DMA_TO_DEVICE);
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

static void verbena_free_chunks(struct verbena_adapter *adapter, struct verbena_mem *mem,
				size_t count)
{
	while (count--)
		dma_free_pages(adapter->bus_dev, verbena_chunk_size(mem, count),
			       mem->chunks[count].page, mem->chunks[count].dma, DMA_BIDIRECTIONAL);
	kvfree(mem->chunks);
}

void verbena_mem_free(struct verbena_adapter *adapter, struct verbena_mem *mem)
{
	verbena_free_chunks(adapter, mem, verbena_mem_chunks(mem));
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
		if (!chunk->page)
			goto err_free_chunks;
	}
	return 0;

err_free_chunks:
	verbena_free_chunks(adapter, mem, i);
	return -ENOMEM;
}

static void verbena_tree_free_lower(struct verbena_adapter *adapter, struct verbena_tree *tree,
				    int levels)
{
	while (levels--)
		verbena_mem_free(adapter, &tree->lower[levels]);
	kfree(tree->lower);
}

void verbena_tree_free(struct verbena_adapter *adapter, struct verbena_tree *tree)
{
	verbena_table_put(&tree->root);
	if (tree->lower)
		verbena_tree_free_lower(adapter, tree, tree->hw.levels - 1);
}

/* Level 0 holds the addresses of the data pages, and the highest level is the root. */
static void verbena_tree_set(struct verbena_tree *tree, int level, size_t index, dma_addr_t addr)
{
	__le64 *entry;

	if (level == tree->hw.levels - 1)
		entry = &tree->root.entries[index];
	else
		entry = verbena_mem_at(&tree->lower[level], index * sizeof(*entry));
	*entry = cpu_to_le64(addr);
}

/* Builds the page tables for @pages pages. The caller fills in the pages' addresses. */
static int verbena_tree_alloc(struct verbena_adapter *adapter, struct verbena_tree *tree,
			      size_t pages, unsigned int page_shift, u32 offset)
{
	int levels = max(DIV_ROUND_UP(order_base_2(pages), VERBENA_TABLE_SHIFT), 1);
	size_t entries = pages, i;
	int level, err;

	if (levels > VERBENA_MAX_LEVELS) {
		dev_dbg(adapter->bus_dev, "%zu pages are too many for one region\n", pages);
		return -EINVAL;
	}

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
		if (err)
			goto err_free_lower;

		/* Point this level's entries at the tables of the level below. */
		for (i = 0; level && i < entries; i++)
			verbena_tree_set(tree, level, i,
					 verbena_mem_dma(&tree->lower[level - 1],
							 i * VERBENA_TABLE_BYTES));
		entries = DIV_ROUND_UP(entries, VERBENA_TABLE_ENTRIES);
	}

	tree->hw.addr = cpu_to_le64(tree->root.dma);
	return 0;

err_free_lower:
	verbena_tree_free_lower(adapter, tree, level);
	return err;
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

/* A process cannot call dma_sync_*(), so through a bounce buffer each side would see old data. */
static bool verbena_umem_bounces(struct verbena_adapter *adapter, struct ib_umem *umem)
{
	struct scatterlist *sg;
	int i;

	/* An IOMMU or a link maps whole pages in place, though dma_need_sync() may say yes. */
	if (use_dma_iommu(adapter->bus_dev) || verbena_is_soft(adapter))
		return false;

	for_each_sgtable_dma_sg(&umem->sgt_append.sgt, sg, i)
		if (dma_need_sync(adapter->bus_dev, sg_dma_address(sg)))
			return true;
	return false;
}

/* Pins a range of the calling process's memory. */
struct ib_umem *verbena_pin(struct ib_device *ibdev, u64 start, u64 length, int access)
{
	struct ib_umem *umem = ib_umem_get_va(ibdev, start, length, access);

	if (IS_ERR(umem))
		ibdev_dbg(ibdev, "cannot pin %llu bytes at %#llx with access %#x: %pe%s\n", length,
			  start, access, umem,
			  PTR_ERR(umem) == -ENOMEM ? "; check RLIMIT_MEMLOCK" : "");
	return umem;
}

/* Releases @umem, unless that is NULL. When this returns, the adapter cannot reach its pages. */
void verbena_unpin(struct ib_umem *umem)
{
	struct verbena_adapter *adapter;

	if (!umem)
		return;

	adapter = to_adapter(umem->ibdev);
	ib_umem_release(umem);
	if (adapter->bus->flush_unmaps)
		adapter->bus->flush_unmaps(adapter);
}

int verbena_tree_from_umem(struct ib_device *ibdev, struct verbena_tree *tree, struct ib_umem *umem)
{
	struct verbena_adapter *adapter = to_adapter(ibdev);
	struct sg_table *sgt = &umem->sgt_append.sgt;
	struct ib_block_iter iter;
	unsigned long page_size;
	size_t i = 0;
	int err;

	if (verbena_umem_bounces(adapter, umem)) {
		dev_warn_once(adapter->bus_dev,
			      "user memory cannot be registered through bounce buffers\n");
		return verbena_refuse(ibdev, -EOPNOTSUPP, "user memory would need bounce buffers");
	}

	if (sgt->nents == 1) {
		verbena_tree_contiguous(tree, sg_dma_address(sgt->sgl) + ib_umem_offset(umem));
		return 0;
	}

	/* The adapter is given the first page's offset separately, so the IOVA need not align. */
	page_size = ib_umem_find_best_pgsz(umem, GENMASK(VERBENA_MAX_PAGE_SHIFT, PAGE_SHIFT),
					   umem->address);
	if (!page_size)
		return verbena_refuse(ibdev, -EINVAL, "no page size fits this memory");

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

static void verbena_mem_vunmap(void *va)
{
	if (is_vmalloc_addr(va))
		vunmap(va);
}

/* Undoes verbena_ring_alloc() or verbena_ring_pin(). A ring that is all zeros is absent. */
void verbena_ring_free(struct verbena_adapter *adapter, struct verbena_ring_mem *ring)
{
	verbena_tree_free(adapter, &ring->tree);
	if (ring->va) {
		verbena_mem_vunmap(ring->va);
		verbena_mem_free(adapter, &ring->mem);
	} else {
		verbena_unpin(ring->umem);
	}
	memset(ring, 0, sizeof(*ring));
}

/* Allocates a ring for the kernel. If this fails, the ring is absent. */
int verbena_ring_alloc(struct verbena_adapter *adapter, struct verbena_ring_mem *ring,
		       struct verbena_ring_shape shape)
{
	struct verbena_ring_mem new = { .shape = shape };
	size_t size = verbena_shape_bytes(shape);
	int err;

	err = verbena_mem_alloc(adapter, &new.mem, size, VERBENA_CHUNK_SHIFT, GFP_KERNEL);
	if (err)
		return err;

	new.va = verbena_mem_vmap(&new.mem);
	if (!new.va) {
		err = -ENOMEM;
		goto err_free_mem;
	}

	err = verbena_tree_from_mem(adapter, &new.tree, &new.mem, 0, size);
	if (err)
		goto err_vunmap;

	*ring = new;
	return 0;

err_vunmap:
	verbena_mem_vunmap(new.va);
err_free_mem:
	verbena_mem_free(adapter, &new.mem);
	return err;
}

/* Pins the ring that a process describes in @user. */
int verbena_ring_pin(struct ib_device *ibdev, struct verbena_ring_mem *ring,
		     const struct verbena_ib_ring *user, u32 max_entries)
{
	struct verbena_ring_mem new = {
		.shape.log_entries = user->log_entries,
		.shape.log_stride = user->log_stride,
	};
	int err;

	if (!PAGE_ALIGNED(user->addr) || !mem_is_zero(user->reserved, sizeof(user->reserved)))
		return verbena_refuse(ibdev, -EINVAL,
				      "the provider's ring is not page-aligned, or has a reserved field set");
	if (user->log_entries > order_base_2(max_entries) ||
	    user->log_stride < VERBENA_MIN_LOG_STRIDE || user->log_stride > VERBENA_MAX_LOG_STRIDE)
		return verbena_refuse(ibdev, -EINVAL,
				      "the provider's ring cannot have 2^%u entries of 2^%u bytes",
				      user->log_entries, user->log_stride);

	new.umem = verbena_pin(ibdev, user->addr, verbena_shape_bytes(new.shape),
			       IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(new.umem))
		return PTR_ERR(new.umem);

	err = verbena_tree_from_umem(ibdev, &new.tree, new.umem);
	if (err)
		goto err_release_umem;

	*ring = new;
	return 0;

err_release_umem:
	verbena_unpin(new.umem);
	return err;
}
