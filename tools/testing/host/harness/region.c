// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A guest's memory, and the page trees that describe it. */
#include <sys/mman.h>

#include "harness/guest.h"

void *guest_alloc(struct guest *guest, u64 size, u64 align)
{
	u64 start = ALIGN(guest->ram_used, align);

	guest->ram_used = start + size;
	must(guest->ram_used <= GUEST_RAM_SIZE);
	return guest->ram + start;
}

/*
 * A scattered region repeats runs of one, two and three pages. It fills its RAM
 * from the top down, with a page's gap above each run.
 */
static u64 next_run(u64 run, u64 pages_left)
{
	return min(run % 3 + 1, pages_left);
}

static void scatter_pages(struct region *region, u64 pages, u64 page_size, u64 bus)
{
	struct guest *guest = region->guest;
	u64 at = region->ram_size;

	region->view_size = pages * page_size;
	region->view = mmap(NULL, region->view_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must(region->view != MAP_FAILED);

	for (u64 page = 0, run = 0; page < pages; page += run) {
		run = next_run(run, pages - page);
		at -= (run + 1) * page_size;
		must(mmap(region->view + page * page_size, run * page_size, PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_FIXED, guest->ram_fd,
			  region->ram + at - guest->ram) != MAP_FAILED);
		for (u64 i = 0; i < run; i++)
			region->leaves[page + i] = htole64(bus + at + i * page_size);
	}
}

bool region_gaps_untouched(const struct region *region)
{
	u64 page_size = BIT_ULL(region->buf.page_shift), pages = region->view_size / page_size;
	u64 at = region->ram_size;

	for (u64 page = 0, run = 0; page < pages; page += run) {
		const u8 *gap = region->ram + at - page_size;

		if (gap[0] || memcmp(gap, gap + 1, page_size - 1))
			return false;
		run = next_run(run, pages - page);
		at -= (run + 1) * page_size;
	}
	return true;
}

static __le64 *alloc_tables(struct guest *guest, u64 entries)
{
	return guest_alloc(guest, entries * sizeof(__le64),
			   entries > VERBENA_TABLE_ENTRIES / 8 ? GUEST_PAGE : 512);
}

static void build_tree(struct region *region, u64 entries, u8 levels)
{
	struct guest *guest = region->guest;
	__le64 *level = region->leaves;

	region->buf.levels = 1;
	while (levels ? region->buf.levels < levels : entries > VERBENA_TABLE_ENTRIES) {
		__le64 *above;

		entries = DIV_ROUND_UP(entries, VERBENA_TABLE_ENTRIES);
		above = alloc_tables(guest, entries);
		for (u64 i = 0; i < entries; i++)
			above[i] = htole64(guest_bus(guest, level + i * VERBENA_TABLE_ENTRIES));
		level = above;
		region->buf.levels++;
	}
	region->buf.addr = htole64(guest_bus(guest, level));
}

static void release_region(struct guest_object *object)
{
	struct region *region = container_of(object, struct region, object);

	if (region->view)
		munmap(region->view, region->view_size);
	free(region);
}

struct region *region_create(struct guest *guest, const struct region_spec *spec)
{
	u8 page_shift = spec->page_shift ?: VERBENA_MIN_PAGE_SHIFT;
	u64 page_size = BIT_ULL(page_shift), bus;
	u64 pages = DIV_ROUND_UP(spec->offset + spec->length, page_size) ?: 1;
	bool scatter = spec->layout == REGION_SCATTERED && pages > 1;
	struct region *region = must_alloc(sizeof(*region));

	guest_adopt(guest, &region->object, release_region);
	region->guest = guest;
	region->length = spec->length;
	region->ram_size = pages * page_size * (scatter ? 2 : 1);
	region->ram = guest_alloc(guest, region->ram_size, page_size);
	bus = guest_bus(guest, region->ram);
	if (spec->own_mapping) {
		bus += GUEST_IOMMU_OFFSET;
		must(!client_map(&guest->client, bus, region->ram_size,
				 VFU_MAP_READ | VFU_MAP_WRITE, guest->ram_fd,
				 region->ram - guest->ram));
	}

	region->buf = (struct verbena_hw_buf){
		.addr = htole64(bus),
		.offset = htole32(spec->offset),
		.page_shift = page_shift,
	};
	if (spec->layout != REGION_FLAT) {
		region->leaves = alloc_tables(guest, pages);
		if (scatter)
			scatter_pages(region, pages, page_size, bus);
		else
			for (u64 i = 0; i < pages; i++)
				region->leaves[i] = htole64(bus + i * page_size);
		build_tree(region, pages, spec->levels);
	}
	region->data = (region->view ?: region->ram) + spec->offset;
	return region;
}

void region_destroy(struct region *region)
{
	madvise(region->ram, region->ram_size, MADV_REMOVE);
	guest_release(&region->object);
}

void region_unmap(struct region *region)
{
	struct guest *guest = region->guest;

	must(!client_unmap(&guest->client, guest_bus(guest, region->ram) + GUEST_IOMMU_OFFSET,
			   region->ram_size));
}

struct region *region_for_ring(struct guest *guest, struct verbena_ring_shape shape,
			       struct verbena_hw_ring *hw)
{
	struct region *region = region_create(guest, &(struct region_spec){
		.length = verbena_shape_bytes(shape),
		.layout = guest->ring_layout,
		.own_mapping = guest->rings_own_mapping,
	});

	*hw = (struct verbena_hw_ring){
		.buf = region->buf,
		.log_entries = shape.log_entries,
		.log_stride = shape.log_stride,
	};
	return region;
}
