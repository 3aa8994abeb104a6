/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A port's view of guest memory. Every bus address becomes a pointer here and
 * nowhere else.
 *
 * A pointer is good until the map's generation changes. That happens only
 * inside loop_run_once(), with one exception: if the client shrinks its memory
 * file, an access that would raise SIGBUS goes to zeroed scratch memory instead.
 * So check dma_faulted() on the source after a copy, before the data is called good.
 */
#ifndef VERBENA_BUS_DMA_H
#define VERBENA_BUS_DMA_H

#include <signal.h>
#include <sys/stat.h>

#include "base/list.h"

/* What one port may hold. */
#define DMA_MAX_MAPPINGS	(1U << 21)
#define DMA_MAX_FILES		320
#define DMA_MAX_BYTES		(2ULL << 40)

#define DMA_HINTS		256

enum dma_access {
	DMA_READ = BIT(0),
	DMA_WRITE = BIT(1),
};

struct dma_mapping {
	u64 iova;
	u64 size;		/* 0 in a free entry */
	u8 *host;		/* in the current engine */
	u64 offset;		/* in the file; in a free entry, the next free one */
	u16 file;
	u8 access;		/* 0 for memory that the client does not share */
};

struct dma_file {
	u64 size;		/* 0 in a free entry */
	u64 device;
	u64 inode;
	int fd;
	bool writable;
};

/*
 * The part that outlives an engine. All zeros is an empty table, and pages are
 * touched only as entries are used. An entry counts once its size is stored.
 */
struct dma_table {
	u32 used;		/* no mapping lies at or above this index */
	struct dma_file files[DMA_MAX_FILES];
	struct dma_mapping mappings[DMA_MAX_MAPPINGS];
};

struct dma_map {
	const struct dma_mapping *last;
	u64 generation;		/* never 0; changes whenever memory goes away */
	volatile sig_atomic_t faulted;

	/* The rest is for front ends. */
	bool touched_unshared;
	int event_fd;
	u32 count;
	u32 free;
	u64 file_bytes;
	void *tree;
	struct dma_table *table;
	struct list node;
	const struct dma_mapping *hints[DMA_HINTS];
	struct dma_window {
		u8 *base;
		u64 step;	/* the most that one call unmaps: a multiple of the page size */
		u32 users;
		bool faulted;
	} windows[DMA_MAX_FILES];
};

void *dma_translate_slow(struct dma_map *map, u64 iova, u64 *len, bool write);

static inline void *dma_mapping_translate(const struct dma_mapping *mapping, u64 iova, u64 *len,
					  bool write)
{
	u64 offset = iova - mapping->iova;

	if (offset >= mapping->size || !(mapping->access & (write ? DMA_WRITE : DMA_READ)))
		return NULL;
	*len = min(*len, mapping->size - offset);
	return mapping->host + offset;
}

/*
 * Returns the memory at @iova and shortens *@len to the part that is contiguous,
 * or returns NULL if the address is not mapped for this access. Mappings are
 * aligned to 4 KiB, so a range inside one such page is never split.
 */
static inline void *dma_translate(struct dma_map *map, u64 iova, u64 *len, bool write)
{
	void *host = dma_mapping_translate(map->last, iova, len, write);

	return likely(host) ? host : dma_translate_slow(map, iova, len, write);
}

/* Returns NULL unless all @len bytes are contiguous. */
static inline void *dma_translate_whole(struct dma_map *map, u64 iova, u64 len, bool write)
{
	u64 contiguous = len;
	void *host = dma_translate(map, iova, &contiguous, write);

	return contiguous == len ? host : NULL;
}

static inline bool dma_faulted(const struct dma_map *map)
{
	barrier();
	return unlikely(map->faulted);
}

/* These cross mappings. They return 0, or -EFAULT after copying a part. */
int dma_read(struct dma_map *map, u64 iova, void *to, u64 len);
int dma_write(struct dma_map *map, u64 iova, const void *from, u64 len);

/* The rest is for front ends. Errors are negative errnos. */

/*
 * Takes up whatever @table holds. map->event_fd becomes readable when
 * map->faulted or map->touched_unshared is set.
 */
int dma_map_init(struct dma_map *map, struct dma_table *table);
/* Leaves the table and its descriptors as they are. */
void dma_map_destroy(struct dma_map *map);

/* Whether @fd is a file on tmpfs or hugetlbfs, where no access waits for I/O. */
bool dma_can_share(int fd);
/* Whether the map holds a reference to @file. */
bool dma_has_file(const struct dma_map *map, const struct stat *file);
/* @fd stays the caller's. With -1, the range is recorded but cannot be reached. */
int dma_add(struct dma_map *map, u64 iova, u64 size, unsigned int access, int fd, u64 offset);
/* Makes all of an empty map one device file, in which the offset is the bus address. */
int dma_add_window(struct dma_map *map, int fd, u64 size);

/*
 * Behind an IOMMU a guest can have millions of mappings. So these two remove a batch and
 * return -EINPROGRESS if more are left. Repeat the call, and add nothing meanwhile.
 */

/* Removes the mappings inside a range. One that crosses its edge is -EINVAL. */
int dma_remove(struct dma_map *map, u64 iova, u64 size);
int dma_remove_all(struct dma_map *map);

#endif
