// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <link.h>
#include <malloc.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/resident.h"

#define STACK_SIZE	(256 << 10)
/* For the objects that processes create while memory is short. */
#define SPARE_HEAP	(4 << 20)

static int populate_segments(struct dl_phdr_info *object, size_t size, void *unused)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		uintptr_t offset = start % getpagesize();

		/* For writable pages this also ends their sharing with the keeper. */
		if (segment->p_type == PT_LOAD)
			mlock((void *)(start - offset), offset + segment->p_memsz);
	}
	return 0;
}

static void populate_stack(void)
{
	char stack[STACK_SIZE];

	explicit_bzero(stack, sizeof(stack));
}

static void populate_heap(void)
{
	void *spare;

	/* The block must come from the heap, which the engine never trims. */
	mallopt(M_MMAP_THRESHOLD, 2 * SPARE_HEAP);
	spare = malloc(SPARE_HEAP);
	if (spare)
		explicit_bzero(spare, SPARE_HEAP);
	free(spare);
}

bool make_resident(void)
{
	/* Only on fault, since guests' RAM and some sparse tables are far too large to populate. */
	if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT))
		return false;
	dl_iterate_phdr(populate_segments, NULL);
	populate_stack();
	populate_heap();
	return true;
}
