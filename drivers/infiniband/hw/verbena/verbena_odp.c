// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The page tables of an on-demand region.
 *
 * Registration makes only the top table, so it costs the same at any size. The rest is built as
 * pages are needed. Each leaf table mirrors one chunk of the process's addresses, and has a child
 * umem, through which the core brings in pages and reports those that are about to go.
 *
 * Lock order: a region's lock or a chunk's fault_lock, the process's mmap_lock, memory reclaim,
 * a chunk's umem_mutex.
 */

#include <kunit/visibility.h>
#include <linux/delay.h>
#include <linux/hmm.h>
#include <linux/memremap.h>
#include <linux/sched/mm.h>
#include <rdma/ib_umem_odp.h>

#include "verbena_odp.h"

#define VERBENA_CHUNK_BYTES	(PAGE_SIZE * VERBENA_TABLE_ENTRIES)
/* Marks a chunk that the process has unmapped, and that may be empty. */
#define VERBENA_UNMAPPED	XA_MARK_0

/* Each page that is copied on write ends a try, since that is an invalidation too. */
#define VERBENA_FAULT_IN_TRIES	(2 * VERBENA_TABLE_ENTRIES)

#define VERBENA_SECTION_SPIN_NS	(50 * NSEC_PER_USEC)
/* Each sleep is this much longer than the one before. */
#define VERBENA_SECTION_STEP_US	50
/*
 * Sleeps are counted, and not time, so that a pause of the whole machine is no stall. They
 * add up to 4 s, which is after the keeper would have replaced a stalled engine.
 */
#define VERBENA_SECTION_SLEEPS	400

struct verbena_odp_table {
	struct verbena_table hw;
	struct verbena_odp_table *parent;
	unsigned long number;		/* among the tables of its level */
	unsigned int level;		/* 0 for a leaf */
	unsigned int users;		/* the tables below it, or the faults that are in it */

	/* The rest is for a leaf, whose entries and @mapped are protected by the umem_mutex. */
	struct verbena_odp *odp;
	struct ib_umem_odp *umem;
	unsigned int mapped;
	struct mutex fault_lock;	/* protects the umem's list of frames */
};

/*
 * Returns once the adapter can no longer use an entry whose flags were cleared before the call.
 * See VERBENA_SECTION_OFFSET for why that holds.
 *
 * This runs in memory reclaim, so it allocates nothing, takes no mutex and sends no command. It
 * waits only while the adapter is copying. One that has died in a copy leaves the count odd, so
 * the bus is asked. One that stands still could go on at any time, so @stall_work has it fenced.
 */
void verbena_await_section(struct verbena_adapter *adapter)
{
	const __le32 *count = (void *)adapter->cmdq.ring + VERBENA_SECTION_OFFSET;
	unsigned int sleeps = 0;
	u64 spin_end;
	u32 section;

	verbena_fence();
	section = verbena_load(count);
	if (!(section & 1))
		return;

	spin_end = ktime_get_ns() + VERBENA_SECTION_SPIN_NS;
	while (verbena_load(count) == section && !verbena_has_died(adapter)) {
		if (ktime_get_ns() < spin_end) {
			cpu_relax();
			continue;
		}
		if (sleeps < VERBENA_SECTION_SLEEPS && ++sleeps == VERBENA_SECTION_SLEEPS)
			queue_work(adapter->paging.stall_wq, &adapter->paging.stall_work);
		usleep_range(sleeps * VERBENA_SECTION_STEP_US,
			     (sleeps + 1) * VERBENA_SECTION_STEP_US);
		if (verbena_load(count) == section && adapter->bus->dma_has_stopped(adapter))
			return;
	}
}
EXPORT_SYMBOL_IF_KUNIT(verbena_await_section);

static u64 verbena_get_entry(const struct verbena_odp_table *table, unsigned int slot)
{
	return le64_to_cpu(table->hw.entries[slot]);
}

static void verbena_set_entry(struct verbena_odp_table *table, unsigned int slot, u64 entry)
{
	WRITE_ONCE(table->hw.entries[slot], cpu_to_le64(entry));
}

static unsigned int verbena_slot_of(u64 address)
{
	return (address >> PAGE_SHIFT) % VERBENA_TABLE_ENTRIES;
}

static enum dma_data_direction verbena_direction(bool writable)
{
	return writable ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE;
}

/* Takes the pages from @start up to @end away from the adapter. Returns how many it had. */
static unsigned int verbena_chunk_clear(struct verbena_odp_table *chunk, u64 start, u64 end)
{
	unsigned int first = verbena_slot_of(start), last = verbena_slot_of(end - 1), slot;
	struct verbena_adapter *adapter = chunk->odp->adapter;
	DECLARE_BITMAP(writable, VERBENA_TABLE_ENTRIES) = {};
	DECLARE_BITMAP(present, VERBENA_TABLE_ENTRIES) = {};
	unsigned int count = 0;
	u64 entry;

	lockdep_assert_held(&chunk->umem->umem_mutex);

	for (slot = first; slot <= last && count < chunk->mapped; slot++) {
		entry = verbena_get_entry(chunk, slot);
		if (!(entry & VERBENA_PTE_PRESENT))
			continue;
		__set_bit(slot, present);
		__assign_bit(slot, writable, entry & VERBENA_PTE_WRITABLE);
		verbena_set_entry(chunk, slot, entry & ~VERBENA_PTE_FLAGS);
		count++;
	}
	if (!count)
		return 0;

	verbena_await_section(adapter);
	for_each_set_bit(slot, present, VERBENA_TABLE_ENTRIES) {
		dma_unmap_page_attrs(adapter->bus_dev, verbena_get_entry(chunk, slot), PAGE_SIZE,
				     verbena_direction(test_bit(slot, writable)),
				     DMA_ATTR_SKIP_CPU_SYNC);
		verbena_set_entry(chunk, slot, 0);
	}
	WRITE_ONCE(chunk->mapped, chunk->mapped - count);
	return count;
}

static unsigned long verbena_table_index(unsigned int level, unsigned long number)
{
	return number * VERBENA_MAX_PAGING_LEVELS + level;
}

static bool verbena_chunk_invalidate(struct mmu_interval_notifier *notifier,
				     const struct mmu_notifier_range *range, unsigned long seq)
{
	struct ib_umem_odp *umem = container_of(notifier, struct ib_umem_odp, notifier);
	struct verbena_odp_table *chunk;
	struct verbena_odp *odp;

	if (!mmu_notifier_range_blockable(range))
		return false;

	mutex_lock(&umem->umem_mutex);
	mmu_interval_set_seq(notifier, seq);
	chunk = umem->private;
	if (!chunk)
		goto out_unlock;

	odp = chunk->odp;
	atomic64_add(verbena_chunk_clear(chunk, max(range->start, ib_umem_start(umem)),
					 min(range->end, ib_umem_end(umem))),
		     &odp->invalidations);
	/* A notifier cannot remove itself, so a work item frees the chunk. */
	if (range->event == MMU_NOTIFY_UNMAP && !chunk->mapped) {
		xa_set_mark(&odp->tables, verbena_table_index(0, chunk->number), VERBENA_UNMAPPED);
		queue_work(odp->adapter->paging.wq, &odp->trim_work);
	}
out_unlock:
	mutex_unlock(&umem->umem_mutex);
	return true;
}

static const struct mmu_interval_notifier_ops verbena_chunk_ops = {
	.invalidate = verbena_chunk_invalidate,
};

static int verbena_chunk_open(struct verbena_odp *odp, struct verbena_odp_table *chunk)
{
	u64 address = odp->base + chunk->number * VERBENA_CHUNK_BYTES;
	u64 end = min(address + VERBENA_CHUNK_BYTES, odp->start + odp->length);
	u64 start = max(address, odp->start);
	struct ib_umem_odp *umem;

	umem = ib_umem_odp_alloc_child(odp->root, start, end - start, &verbena_chunk_ops);
	if (IS_ERR(umem))
		return PTR_ERR(umem);

	chunk->odp = odp;
	chunk->umem = umem;
	mutex_init(&chunk->fault_lock);
	/* The notifier is live already. */
	mutex_lock(&umem->umem_mutex);
	umem->private = chunk;
	mutex_unlock(&umem->umem_mutex);
	return 0;
}

static void verbena_chunk_close(struct verbena_odp_table *chunk)
{
	struct ib_umem_odp *umem = chunk->umem;

	mutex_lock(&umem->umem_mutex);
	verbena_chunk_clear(chunk, ib_umem_start(umem), ib_umem_end(umem));
	umem->private = NULL;
	mutex_unlock(&umem->umem_mutex);
	ib_umem_odp_release(umem);
}

static struct verbena_odp_table *verbena_table_new(struct verbena_odp *odp, unsigned int level,
						   unsigned long number)
{
	struct verbena_odp_table *table;
	int err;

	table = kzalloc_obj(*table);
	if (!table)
		return ERR_PTR(-ENOMEM);

	table->level = level;
	table->number = number;
	err = verbena_table_get(odp->adapter, &table->hw, VERBENA_TABLE_ENTRIES);
	if (err)
		goto err_free;
	memset(table->hw.entries, 0, VERBENA_TABLE_ENTRIES * sizeof(*table->hw.entries));

	err = xa_insert(&odp->tables, verbena_table_index(level, number), table, GFP_KERNEL);
	if (err)
		goto err_put;

	err = level ? 0 : verbena_chunk_open(odp, table);
	if (err)
		goto err_erase;
	return table;

err_erase:
	xa_erase(&odp->tables, verbena_table_index(level, number));
err_put:
	verbena_table_put(&table->hw);
err_free:
	kfree(table);
	return ERR_PTR(err);
}

/* The adapter can no longer reach @table. */
static void verbena_table_delete(struct verbena_odp *odp, struct verbena_odp_table *table)
{
	if (table->umem)
		verbena_chunk_close(table);
	xa_erase(&odp->tables, verbena_table_index(table->level, table->number));
	verbena_table_put(&table->hw);
	kfree(table);
}

/* Frees @table if it is empty and unused, and likewise those above it. The top one has a user. */
static void verbena_table_trim(struct verbena_odp *odp, struct verbena_odp_table *table)
{
	struct verbena_odp_table *parent;
	unsigned int slot;

	lockdep_assert_held(&odp->lock);

	/* Only a user maps pages, so without one a count of 0 stays 0. */
	for (; !table->users && !READ_ONCE(table->mapped); table = parent) {
		parent = table->parent;
		slot = table->number % VERBENA_TABLE_ENTRIES;
		verbena_set_entry(parent, slot, table->hw.dma);
		verbena_await_section(odp->adapter);
		verbena_set_entry(parent, slot, 0);
		verbena_table_delete(odp, table);
		parent->users--;
	}
}

static void verbena_trim_work(struct work_struct *work)
{
	struct verbena_odp *odp = container_of(work, struct verbena_odp, trim_work);
	struct verbena_odp_table *chunk;
	unsigned long index;

	mutex_lock(&odp->lock);
	xa_for_each_marked(&odp->tables, index, chunk, VERBENA_UNMAPPED) {
		xa_clear_mark(&odp->tables, index, VERBENA_UNMAPPED);
		verbena_table_trim(odp, chunk);
		cond_resched();
	}
	mutex_unlock(&odp->lock);
}

/* Finds or makes the chunk for @address, and the tables that lead to it. */
static struct verbena_odp_table *verbena_chunk_get(struct verbena_odp *odp, u64 address)
{
	unsigned long leaf = (address - odp->base) / VERBENA_CHUNK_BYTES, number;
	struct verbena_odp_table *table, *parent;
	unsigned int level;

	mutex_lock(&odp->lock);
	for (table = odp->top; table->level; ) {
		parent = table;
		level = parent->level - 1;
		number = leaf >> (level * VERBENA_TABLE_SHIFT);
		table = xa_load(&odp->tables, verbena_table_index(level, number));
		if (table)
			continue;

		table = verbena_table_new(odp, level, number);
		if (IS_ERR(table)) {
			verbena_table_trim(odp, parent);
			goto out_unlock;
		}
		table->parent = parent;
		parent->users++;
		/* The adapter must find the new table zeroed. */
		dma_wmb();
		verbena_set_entry(parent, number % VERBENA_TABLE_ENTRIES,
				  table->hw.dma | VERBENA_PTE_PRESENT);
	}
	table->users++;
out_unlock:
	mutex_unlock(&odp->lock);
	return table;
}

static void verbena_chunk_put(struct verbena_odp_table *chunk)
{
	struct verbena_odp *odp = chunk->odp;

	mutex_lock(&odp->lock);
	chunk->users--;
	verbena_table_trim(odp, chunk);
	mutex_unlock(&odp->lock);
}

/* What the core found at @address, as HMM_PFN_* flags and a frame number. */
static unsigned long verbena_frame_at(struct ib_umem_odp *umem, u64 address)
{
	size_t index = (address - ib_umem_start(umem)) >> PAGE_SHIFT;

#ifndef HAVE_ODP_DMA_MAP
	return umem->pfn_list[index];
#endif /* !HAVE_ODP_DMA_MAP */
#ifdef HAVE_ODP_DMA_MAP
	return umem->map.pfn_list[index];
#endif /* HAVE_ODP_DMA_MAP */
}

/*
 * Gives the adapter a page. hmm_dma_map_pfn() would map every page for writing, which on a link
 * lets an adapter that is not trusted change the zero page, or any file that a process can read.
 */
static int verbena_map_frame(struct verbena_odp_table *chunk, u64 address, unsigned long frame)
{
	bool writable = frame & HMM_PFN_WRITE && chunk->umem->umem.writable;
	struct device *dev = chunk->odp->adapter->bus_dev;
	struct page *page = hmm_pfn_to_page(frame);
	dma_addr_t dma;

	if (is_pci_p2pdma_page(page))
		return -EFAULT;

	dma = dma_map_page_attrs(dev, page, 0, PAGE_SIZE, verbena_direction(writable),
				 DMA_ATTR_SKIP_CPU_SYNC);
	if (dma_mapping_error(dev, dma))
		return -ENOMEM;

	/* The page stays dirty while the adapter has it: whoever cleans it invalidates it first. */
	if (writable && !PageDirty(page))
		set_page_dirty(page);
	verbena_set_entry(chunk, verbena_slot_of(address),
			  dma | (writable ? VERBENA_PTE_FLAGS : VERBENA_PTE_PRESENT));
	WRITE_ONCE(chunk->mapped, chunk->mapped + 1);
	return 0;
}

/* A page can become writable in place, with no invalidation. Then it must be mapped anew. */
static void verbena_clear_read_only(struct verbena_odp_table *chunk, u64 start, u64 end)
{
	u64 from = end, to = start, address;

	for (address = start; address < end; address += PAGE_SIZE) {
		if ((verbena_get_entry(chunk, verbena_slot_of(address)) & VERBENA_PTE_FLAGS) !=
		    VERBENA_PTE_PRESENT)
			continue;
		from = min(from, address);
		to = address + PAGE_SIZE;
	}
	if (from < to)
		verbena_chunk_clear(chunk, from, to);
}

static int verbena_chunk_fill(struct verbena_odp_table *chunk, u64 start, u64 end,
			      enum verbena_odp_mode mode, atomic64_t *counter)
{
	struct ib_umem_odp *umem = chunk->umem;
	unsigned int before;
	unsigned long frame;
	u64 address;
	int err;

	lockdep_assert_held(&chunk->fault_lock);

	err = ib_umem_odp_map_dma_and_lock(umem, start, end - start,
					   mode == VERBENA_ODP_WRITE ? HMM_PFN_WRITE : 0,
					   mode != VERBENA_ODP_RESIDENT);
	if (err < 0)
		return err;

	if (mode == VERBENA_ODP_WRITE)
		verbena_clear_read_only(chunk, start, end);
	before = chunk->mapped;
	for (err = 0, address = start; !err && address < end; address += PAGE_SIZE) {
		frame = verbena_frame_at(umem, address);
		if (frame & HMM_PFN_VALID && !verbena_get_entry(chunk, verbena_slot_of(address)))
			err = verbena_map_frame(chunk, address, frame);
	}
	atomic64_add(chunk->mapped - before, counter);
	mutex_unlock(&umem->umem_mutex);
	return err;
}

/*
 * A page can take any time to come, from swap or from a file. So the process's own tables get it
 * first, with no lock held that another QP's fault needs. verbena_chunk_fill() reports any error.
 */
static void verbena_fault_in(struct ib_umem_odp *umem, u64 start, u64 end, bool write)
{
	struct mm_struct *mm = umem->umem.owning_mm;
	struct hmm_range range = {
		.notifier = &umem->notifier,
		.start = start,
		.end = end,
		.hmm_pfns = kmalloc_array(PHYS_PFN(end - start), sizeof(long), GFP_KERNEL),
		.default_flags = HMM_PFN_REQ_FAULT | (write ? HMM_PFN_REQ_WRITE : 0),
	};
	int err = -EBUSY, tries;

	if (!range.hmm_pfns || !mmget_not_zero(mm))
		goto out_free;

	for (tries = 0; err == -EBUSY && tries < VERBENA_FAULT_IN_TRIES; tries++) {
		range.notifier_seq = mmu_interval_read_begin(range.notifier);
		mmap_read_lock(mm);
		err = hmm_range_fault(&range);
		mmap_read_unlock(mm);
	}
	mmput(mm);
out_free:
	kfree(range.hmm_pfns);
}

static int verbena_chunk_map(struct verbena_odp *odp, u64 start, u64 end,
			     enum verbena_odp_mode mode, atomic64_t *counter)
{
	struct verbena_odp_table *chunk = verbena_chunk_get(odp, start);
	struct ib_umem_odp *umem;
	int err;

	if (IS_ERR(chunk))
		return PTR_ERR(chunk);

	umem = chunk->umem;
	if (mode != VERBENA_ODP_RESIDENT)
		verbena_fault_in(umem, start, end, mode == VERBENA_ODP_WRITE);
	mutex_lock(&chunk->fault_lock);
	err = verbena_chunk_fill(chunk, start, end, mode, counter);
	/* The rest of a huge page is there too, so it need not fault page by page. */
	if (!err && end - start < VERBENA_CHUNK_BYTES &&
	    hmm_pfn_to_map_order(verbena_frame_at(umem, start)))
		verbena_chunk_fill(chunk, ib_umem_start(umem), ib_umem_end(umem),
				   VERBENA_ODP_RESIDENT, counter);
	mutex_unlock(&chunk->fault_lock);
	verbena_chunk_put(chunk);
	return err;
}

/*
 * Gives the adapter the pages of a range of the region, and adds the new ones to @counter.
 * -EBUSY means that the process kept changing them, and that another try may succeed.
 */
int verbena_odp_map(struct verbena_odp *odp, u64 offset, u64 length, enum verbena_odp_mode mode,
		    atomic64_t *counter)
{
	u64 address, next, end;
	int err;

	if (offset > odp->length || length > odp->length - offset)
		return -EFAULT;
	if (mode == VERBENA_ODP_WRITE && !odp->root->umem.writable)
		return -EPERM;
	if (!length)
		return 0;

	end = PAGE_ALIGN(odp->start + offset + length);
	for (address = (odp->start + offset) & PAGE_MASK; address < end; address = next) {
		if (READ_ONCE(odp->closing) || fatal_signal_pending(current))
			return -EINTR;

		next = min(ALIGN(address + 1, VERBENA_CHUNK_BYTES), end);
		err = verbena_chunk_map(odp, address, next, mode, counter);
		if (err)
			return err;
		cond_resched();
	}
	return 0;
}

/* A region of the calling process's addresses, none of which need be mapped. */
struct verbena_odp *verbena_odp_create(struct ib_device *ibdev, u64 start, u64 length, int access)
{
	struct verbena_odp *odp;
	unsigned int levels;
	int err;

	if (length > TASK_SIZE_MAX || start > TASK_SIZE_MAX - length)
		return verbena_refuse(ibdev, ERR_PTR(-EFAULT),
				      "reg_mr: %llu bytes at %#llx lie outside the process's addresses",
				      length, start);

	odp = kzalloc_obj(*odp);
	if (!odp)
		return ERR_PTR(-ENOMEM);

	odp->adapter = to_adapter(ibdev);
	odp->start = start;
	odp->length = length;
	odp->base = ALIGN_DOWN(start, VERBENA_CHUNK_BYTES);
	mutex_init(&odp->lock);
	xa_init(&odp->tables);
	INIT_WORK(&odp->trim_work, verbena_trim_work);
	refcount_set(&odp->refs, 1);
	init_completion(&odp->released);

	/* IB_ACCESS_HUGETLB is only a promise. Huge pages are noticed with or without it. */
	odp->root = ib_umem_odp_alloc_implicit(ibdev, access & ~IB_ACCESS_HUGETLB);
	if (IS_ERR(odp->root)) {
		err = PTR_ERR(odp->root);
		goto err_free;
	}

	/* The top table is never a leaf, so that all chunks come and go in the same way. */
	levels = max(DIV_ROUND_UP(order_base_2(PFN_UP(start + length - odp->base)),
				  VERBENA_TABLE_SHIFT), 2);
	odp->top = verbena_table_new(odp, levels - 1, 0);
	if (IS_ERR(odp->top)) {
		err = PTR_ERR(odp->top);
		goto err_release;
	}
	odp->top->users = 1;
	odp->hw = (struct verbena_hw_buf) {
		.addr = cpu_to_le64(odp->top->hw.dma),
		.offset = cpu_to_le32(start - odp->base),
		.page_shift = PAGE_SHIFT,
		.levels = levels,
	};
	/* The root umem holds no reference of its own, and the region may outlive the process. */
	mmgrab(odp->root->umem.owning_mm);
	return odp;

err_release:
	ib_umem_odp_release(odp->root);
err_free:
	kfree(odp);
	return ERR_PTR(err);
}

/* @odp is NULL, or is neither published nor known to the adapter. */
void verbena_odp_destroy(struct verbena_odp *odp)
{
	struct verbena_odp_table *table;
	unsigned long index;

	if (!odp)
		return;

	/* This waits for faults and prefetches that are under way, and cuts long ones short. */
	WRITE_ONCE(odp->closing, true);
	if (!refcount_dec_and_test(&odp->refs))
		wait_for_completion(&odp->released);

	mutex_lock(&odp->lock);
	xa_for_each(&odp->tables, index, table) {
		verbena_table_delete(odp, table);
		cond_resched();
	}
	mutex_unlock(&odp->lock);
	cancel_work_sync(&odp->trim_work);

	if (odp->adapter->bus->flush_unmaps)
		odp->adapter->bus->flush_unmaps(odp->adapter);
	mmdrop(odp->root->umem.owning_mm);
	ib_umem_odp_release(odp->root);
	xa_destroy(&odp->tables);
	kfree(odp);
}
