// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory for rings. They take whole pages, which a child of fork() does not share. */
#include <sys/mman.h>
#include <unistd.h>

#include "provider.h"

size_t verbena_page_align(size_t length)
{
	size_t page = getpagesize();

	return (length + page - 1) & ~(page - 1);
}

static void *get_pages(struct verbena_memory *memory)
{
	struct verbena_pd *pd = memory->pd;
	void *addr;

	if (pd && pd->parent.alloc) {
		addr = pd->parent.alloc(&pd->ibv, pd->parent.pd_context, memory->length,
					getpagesize(), memory->resource);
		memory->custom = addr != IBV_ALLOCATOR_USE_DEFAULT;
		if (memory->custom)
			return addr ? memset(addr, 0, memory->length) : NULL;
	}
	addr = mmap(NULL, memory->length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		    -1, 0);
	return addr == MAP_FAILED ? NULL : addr;
}

static void put_pages(struct verbena_memory *memory)
{
	struct verbena_pd *pd = memory->pd;

	if (memory->custom)
		pd->parent.free(&pd->ibv, pd->parent.pd_context, memory->addr, memory->resource);
	else
		munmap(memory->addr, memory->length);
	memory->addr = NULL;
}

int verbena_memory_alloc(struct verbena_memory *memory, struct verbena_pd *pd,
			 enum verbena_resource resource, struct verbena_ring_shape shape,
			 struct verbena_ib_ring *for_kernel)
{
	*memory = (struct verbena_memory){
		.length = verbena_page_align(verbena_shape_bytes(shape)),
		/* Keep only a parent domain. An imported PD may be freed before its queues. */
		.pd = pd && pd->parent.pd ? pd : NULL,
		.resource = resource,
	};
	memory->addr = get_pages(memory);
	if (!memory->addr)
		return ENOMEM;
	if (ibv_dontfork_range(memory->addr, memory->length)) {
		put_pages(memory);
		return ENOMEM;
	}

	if (memory->pd)
		memory->pd->users++;
	*for_kernel = (struct verbena_ib_ring){
		.addr = (uintptr_t)memory->addr,
		.log_entries = shape.log_entries,
		.log_stride = shape.log_stride,
	};
	return 0;
}

/* Does nothing if there is no memory. */
void verbena_memory_free(struct verbena_memory *memory)
{
	if (!memory->addr)
		return;
	ibv_dofork_range(memory->addr, memory->length);
	put_pages(memory);
	if (memory->pd)
		memory->pd->users--;
}
