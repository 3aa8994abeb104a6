// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The DMA window: a software IOMMU whose page tables are the adapter process's own.
 *
 * A bus address is the physical address. Mapping a page for DMA grants it, and the fault
 * handler gives the adapter only granted pages, read-only unless the device may write them.
 *
 * Unmapping can come from an interrupt, but taking a page from a process sleeps. So it is
 * done a moment later, as by an IOMMU in its default lazy mode. That also spares a fault for
 * each page that is granted again meanwhile, as the buffers of storage traffic are.
 */

#include <linux/dma-map-ops.h>
#include <linux/mm.h>
#include <linux/scatterlist.h>
#include <linux/sched/mm.h>

#include "verbena_local.h"

#define VERBENA_FLUSH_DELAY_MS	10
#define VERBENA_MIN_WINDOW	SZ_16G
#define VERBENA_CHUNK_PAGES	BITS_PER_LONG
#define VERBENA_SUBSECTION_PAGES	PFN_DOWN(SZ_2M)

/* Chunks last as long as the window, so that a link in steady use allocates nothing. */
struct verbena_window_chunk {
	unsigned long first_pfn;
	unsigned long mapped;		/* a bit for each page that the adapter may have */
	unsigned long writable;		/* and for each that it may have writable */
	struct list_head stale_node;
	struct verbena_grants {
		u32 all;
		u32 writable;
	} grants[VERBENA_CHUNK_PAGES];
};

static struct verbena_window_chunk *verbena_find_chunk(struct verbena_window *window,
						       unsigned long pfn)
{
	return xa_load(&window->chunks, pfn / VERBENA_CHUNK_PAGES);
}

static struct verbena_window_chunk *verbena_get_chunk(struct verbena_window *window,
						      unsigned long pfn)
{
	struct verbena_window_chunk *chunk = verbena_find_chunk(window, pfn);
	/* The mapping may be for the write that frees memory. */
	const gfp_t gfp = GFP_ATOMIC | __GFP_MEMALLOC | __GFP_NOWARN;

	if (chunk)
		return chunk;

	chunk = kzalloc_obj(*chunk, gfp);
	if (!chunk)
		return NULL;

	chunk->first_pfn = round_down(pfn, VERBENA_CHUNK_PAGES);
	INIT_LIST_HEAD(&chunk->stale_node);
	if (__xa_insert(&window->chunks, pfn / VERBENA_CHUNK_PAGES, chunk, gfp)) {
		kfree(chunk);
		return NULL;
	}
	return chunk;
}

/* Whether the adapter may have more access to a page than is granted now. */
static bool verbena_page_is_stale(const struct verbena_window_chunk *chunk, unsigned int i)
{
	return (chunk->mapped & BIT(i) && !chunk->grants[i].all) ||
	       (chunk->writable & BIT(i) && !chunk->grants[i].writable);
}

static void verbena_revoke_pages(struct verbena_window *window, unsigned long pfn,
				 unsigned long end, enum dma_data_direction dir)
{
	struct verbena_window_chunk *chunk;
	unsigned long flags;
	unsigned int i;
	bool stale;

	while (pfn < end) {
		chunk = verbena_find_chunk(window, pfn);
		if (WARN_ON_ONCE(!chunk))
			return;

		stale = false;
		xa_lock_irqsave(&window->chunks, flags);
		for (i = pfn - chunk->first_pfn; i < VERBENA_CHUNK_PAGES && pfn < end; i++, pfn++) {
			chunk->grants[i].all--;
			if (dir != DMA_TO_DEVICE)
				chunk->grants[i].writable--;
			if (verbena_page_is_stale(chunk, i))
				stale = true;
		}
		if (stale && list_empty(&chunk->stale_node)) {
			list_add_tail(&chunk->stale_node, &window->stale);
			queue_delayed_work(system_highpri_wq, &window->flush_work,
					   msecs_to_jiffies(VERBENA_FLUSH_DELAY_MS));
		}
		xa_unlock_irqrestore(&window->chunks, flags);
	}
}

static void verbena_revoke(struct device *dev, dma_addr_t addr, size_t size,
			   enum dma_data_direction dir, unsigned long attrs)
{
	verbena_revoke_pages(&dev_to_local(dev)->window, PFN_DOWN(addr), PFN_UP(addr + size), dir);
}

static dma_addr_t verbena_grant(struct device *dev, phys_addr_t phys, size_t size,
				enum dma_data_direction dir)
{
	struct verbena_window *window = &dev_to_local(dev)->window;
	unsigned long pfn = PFN_DOWN(phys), end = PFN_UP(phys + size), flags;
	struct verbena_window_chunk *chunk;
	unsigned int i;

	if (end > window->num_pages || !pfn_valid(pfn)) {
		dev_warn_once(dev, "%pa lies outside the DMA window\n", &phys);
		return DMA_MAPPING_ERROR;
	}

	while (pfn < end) {
		xa_lock_irqsave(&window->chunks, flags);
		chunk = verbena_get_chunk(window, pfn);
		if (!chunk)
			goto err_revoke;

		for (i = pfn - chunk->first_pfn; i < VERBENA_CHUNK_PAGES && pfn < end; i++, pfn++) {
			chunk->grants[i].all++;
			if (dir != DMA_TO_DEVICE)
				chunk->grants[i].writable++;
		}
		xa_unlock_irqrestore(&window->chunks, flags);
	}
	return phys;

err_revoke:
	xa_unlock_irqrestore(&window->chunks, flags);
	verbena_revoke_pages(window, PFN_DOWN(phys), pfn, dir);
	return DMA_MAPPING_ERROR;
}

static dma_addr_t verbena_map_phys(struct device *dev, phys_addr_t phys, size_t size,
				   enum dma_data_direction dir, unsigned long attrs)
{
	return verbena_grant(dev, phys, size, dir);
}

static void verbena_revoke_sg(struct device *dev, struct scatterlist *list, int count,
			      enum dma_data_direction dir, unsigned long attrs)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(list, sg, count, i)
		verbena_revoke(dev, sg_dma_address(sg), sg_dma_len(sg), dir, attrs);
}

static int verbena_grant_sg(struct device *dev, struct scatterlist *list, int count,
			    enum dma_data_direction dir, unsigned long attrs)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(list, sg, count, i) {
		sg_dma_address(sg) = verbena_grant(dev, sg_phys(sg), sg->length, dir);
		if (sg_dma_address(sg) == DMA_MAPPING_ERROR) {
			verbena_revoke_sg(dev, list, i, dir, attrs);
			return -ENOMEM;
		}
		sg_dma_len(sg) = sg->length;
	}
	return count;
}

static struct page *verbena_alloc_pages(struct device *dev, size_t size, dma_addr_t *addr,
					enum dma_data_direction dir, gfp_t gfp)
{
	struct page *page = alloc_pages(gfp | __GFP_ZERO, get_order(size));

	if (!page)
		return NULL;

	*addr = verbena_grant(dev, page_to_phys(page), size, dir);
	if (*addr == DMA_MAPPING_ERROR) {
		__free_pages(page, get_order(size));
		return NULL;
	}
	return page;
}

/* Freeing may sleep, unlike unmapping, so the adapter never sees a ring's pages reused. */
static void verbena_free_pages(struct device *dev, size_t size, struct page *page,
			       dma_addr_t addr, enum dma_data_direction dir)
{
	verbena_revoke(dev, addr, size, dir, 0);
	verbena_window_flush(&dev_to_local(dev)->window);
	__free_pages(page, get_order(size));
}

static void *verbena_alloc_coherent(struct device *dev, size_t size, dma_addr_t *addr, gfp_t gfp,
				    unsigned long attrs)
{
	struct page *page = verbena_alloc_pages(dev, size, addr, DMA_BIDIRECTIONAL, gfp);

	return page ? page_address(page) : NULL;
}

static void verbena_free_coherent(struct device *dev, size_t size, void *va, dma_addr_t addr,
				  unsigned long attrs)
{
	verbena_free_pages(dev, size, virt_to_page(va), addr, DMA_BIDIRECTIONAL);
}

const struct dma_map_ops verbena_window_dma_ops = {
	.alloc		= verbena_alloc_coherent,
	.free		= verbena_free_coherent,
	.alloc_pages_op	= verbena_alloc_pages,
	.free_pages	= verbena_free_pages,
	.map_phys	= verbena_map_phys,
	.unmap_phys	= verbena_revoke,
	.map_sg		= verbena_grant_sg,
	.unmap_sg	= verbena_revoke_sg,
};

static void verbena_zap(struct verbena_window *window, unsigned long pfn, unsigned long count)
{
	unmap_mapping_range(&window->mapping, PFN_PHYS(pfn), PFN_PHYS(count), true);
}

/* Each call interrupts the adapter's CPU, so one takes all up to the next page that must stay. */
static void verbena_zap_chunk(struct verbena_window *window, unsigned long first_pfn,
			      unsigned long stale, unsigned long staying)
{
	unsigned int start, end;

	for (start = find_first_bit(&stale, VERBENA_CHUNK_PAGES); start < VERBENA_CHUNK_PAGES;
	     start = find_next_bit(&stale, VERBENA_CHUNK_PAGES, end)) {
		end = find_next_bit(&staying, VERBENA_CHUNK_PAGES, start);
		verbena_zap(window, first_pfn + start, end - start);
	}
}

/* When this returns, the adapter has no access that was revoked before the call. */
void verbena_window_flush(struct verbena_window *window)
{
	struct verbena_window_chunk *chunk;
	unsigned long stale, staying;
	LIST_HEAD(chunks);
	unsigned int i;

	mutex_lock(&window->map_lock);
	xa_lock_irq(&window->chunks);
	list_splice_init(&window->stale, &chunks);
	while ((chunk = list_first_entry_or_null(&chunks, typeof(*chunk), stale_node))) {
		list_del_init(&chunk->stale_node);
		stale = 0;
		for_each_set_bit(i, &chunk->mapped, VERBENA_CHUNK_PAGES)
			if (verbena_page_is_stale(chunk, i))
				stale |= BIT(i);
		chunk->mapped &= ~stale;
		chunk->writable &= ~stale;
		staying = chunk->mapped;

		xa_unlock_irq(&window->chunks);
		verbena_zap_chunk(window, chunk->first_pfn, stale, staying);
		cond_resched();
		xa_lock_irq(&window->chunks);
	}
	xa_unlock_irq(&window->chunks);
	mutex_unlock(&window->map_lock);
}

static void verbena_flush_work(struct work_struct *work)
{
	verbena_window_flush(container_of(work, struct verbena_window, flush_work.work));
}

/*
 * Marks the faulting page as mapped, with the granted ones that follow it and are not mapped
 * yet, since a copy will probably run on into them. Returns how many, at most @limit.
 */
static unsigned int verbena_take_run(struct verbena_window_chunk *chunk, unsigned int first,
				     unsigned long limit, bool write)
{
	unsigned int i;

	if (!(write ? chunk->grants[first].writable : chunk->grants[first].all))
		return 0;

	chunk->mapped &= ~BIT(first);
	for (i = first; i < VERBENA_CHUNK_PAGES && i - first < limit; i++) {
		if (!chunk->grants[i].all || chunk->mapped & BIT(i))
			break;
		chunk->mapped |= BIT(i);
		if (chunk->grants[i].writable)
			chunk->writable |= BIT(i);
	}
	return i - first;
}

static vm_fault_t verbena_window_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct verbena_window *window = vma->vm_private_data;
	struct verbena_window_chunk *chunk = verbena_find_chunk(window, vmf->pgoff);
	unsigned int first = vmf->pgoff % VERBENA_CHUNK_PAGES, count, i;
	vm_fault_t result = VM_FAULT_SIGBUS;
	unsigned long writable;
	unsigned int reclaim;
	vm_flags_t flags;

	/* Reclaim can invalidate an on-demand page, and that may wait for the window to shut. */
	reclaim = memalloc_noreclaim_save();
	mutex_lock(&window->map_lock);
	if (!window->open || !chunk)
		goto out_unlock;

	xa_lock_irq(&window->chunks);
	count = verbena_take_run(chunk, first, PFN_DOWN(vma->vm_end - vmf->address),
				 vmf->flags & FAULT_FLAG_WRITE);
	writable = chunk->writable;
	xa_unlock_irq(&window->chunks);

	/* A page that is revoked from here on is flushed only after the unlock below. */
	for (i = 0; i < count; i++) {
		flags = writable & BIT(first + i) ? vma->vm_flags : vma->vm_flags & ~VM_WRITE;
		result = vmf_insert_pfn_prot(vma, vmf->address + i * PAGE_SIZE, vmf->pgoff + i,
					     vm_get_page_prot(flags));
		if (result != VM_FAULT_NOPAGE)
			break;
	}
out_unlock:
	mutex_unlock(&window->map_lock);
	memalloc_noreclaim_restore(reclaim);
	return result;
}

/* Without this the kernel would make a read-only page writable. Now the write faults anew. */
static vm_fault_t verbena_window_mkwrite(struct vm_fault *vmf)
{
	verbena_zap(vmf->vma->vm_private_data, vmf->pgoff, 1);
	return VM_FAULT_NOPAGE;
}

static int verbena_window_mprotect(struct vm_area_struct *vma, unsigned long start,
				   unsigned long end, unsigned long flags)
{
	return -EACCES;
}

static const struct vm_operations_struct verbena_window_vm_ops = {
	.fault		= verbena_window_fault,
	.pfn_mkwrite	= verbena_window_mkwrite,
	.mprotect	= verbena_window_mprotect,
};

int verbena_window_mmap(struct verbena_window *window, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_SHARED) || vma->vm_flags & VM_EXEC)
		return -EINVAL;

	vm_flags_set(vma, VM_PFNMAP | VM_IO | VM_DONTEXPAND | VM_DONTDUMP | VM_DONTCOPY);
	vma->vm_ops = &verbena_window_vm_ops;
	vma->vm_private_data = window;
	return 0;
}

/* Empty: apply_to_page_range() is called for the tables that it allocates on the way. */
static int verbena_leave_pte(pte_t *pte, unsigned long address, void *unused)
{
	return 0;
}

static int verbena_allocate_table(struct vm_area_struct *vma, unsigned long page)
{
	if (page >= vma_pages(vma) || !pfn_valid(vma->vm_pgoff + page))
		return 0;
	return apply_to_page_range(vma->vm_mm, vma->vm_start + PFN_PHYS(page), PAGE_SIZE,
				   verbena_leave_pte, NULL);
}

/*
 * Gives the caller's view at @address its page tables for all of RAM. Otherwise a fault allocates
 * them, before it calls the driver, and may wait for the very write that it is part of.
 */
int verbena_window_allocate_tables(struct verbena_window *window, unsigned long address)
{
	struct vm_area_struct *vma;
	unsigned long page;
	int err = 0;

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;

	vma = vma_lookup(current->mm, address);
	if (!vma || vma->vm_ops != &verbena_window_vm_ops || vma->vm_private_data != window) {
		err = -EINVAL;
		goto out_unlock;
	}

	/* Memory comes in whole subsections, but the view need not be aligned to them. */
	for (page = 0; page < min(vma_pages(vma), window->num_pages) && !err;
	     page += VERBENA_SUBSECTION_PAGES) {
		err = verbena_allocate_table(vma, page);
		if (!err)
			err = verbena_allocate_table(vma, page + VERBENA_SUBSECTION_PAGES - 1);
		cond_resched();
	}
out_unlock:
	mmap_read_unlock(current->mm);
	return err;
}

void verbena_window_open(struct verbena_window *window)
{
	mutex_lock(&window->map_lock);
	window->open = true;
	mutex_unlock(&window->map_lock);
}

/* The fence: when this returns, the adapter can touch no memory, whatever it is doing. */
void verbena_window_shut(struct verbena_window *window)
{
	mutex_lock(&window->map_lock);
	window->open = false;
	verbena_zap(window, 0, window->num_pages);
	mutex_unlock(&window->map_lock);
}

void verbena_window_init(struct verbena_window *window)
{
	unsigned long end = 0;
	int node;

	/* Memory that is plugged in later lies above the rest, so leave as much room again. */
	for_each_online_node(node)
		end = max(end, node_end_pfn(node));
	window->num_pages = max_t(unsigned long, 2 * end, PFN_DOWN(VERBENA_MIN_WINDOW));

	address_space_init_once(&window->mapping);
	window->mapping.a_ops = &empty_aops;
	xa_init_flags(&window->chunks, XA_FLAGS_LOCK_IRQ);
	INIT_LIST_HEAD(&window->stale);
	INIT_DELAYED_WORK(&window->flush_work, verbena_flush_work);
	mutex_init(&window->map_lock);
}

void verbena_window_destroy(struct verbena_window *window)
{
	struct verbena_window_chunk *chunk;
	unsigned long index;

	cancel_delayed_work_sync(&window->flush_work);
	xa_for_each(&window->chunks, index, chunk)
		kfree(chunk);
	xa_destroy(&window->chunks);
}
