// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Mappings lie in the table that outlives the engine. A search tree over them,
 * the list of free entries and the mmap() of each file are rebuilt by each
 * engine. A cached pointer to a mapping needs no invalidation: the entry stays
 * where it is, and a free one has size 0, which matches no address.
 */
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/release.h"
#include "bus/dma.h"

#define DMA_PAGE_SIZE	4096
/* Each of these amounts takes about a millisecond. */
#define UNMAP_STEP	(16ULL << 20)
#define REMOVE_BATCH	1024

#define NO_FILE		UINT16_MAX
#define NO_ENTRY	UINT32_MAX

/* Matches no address. A cache points here in place of NULL, which saves the fast path a test. */
static const struct dma_mapping no_mapping;
static struct list all_maps = LIST_INITIALIZER(all_maps);
static struct sigaction other_sigbus;

/* Ranges in the tree are disjoint, so "equal" can mean "overlapping". */
static int compare_ranges(const void *left, const void *right)
{
	const struct dma_mapping *a = left, *b = right;

	if (a->iova + (a->size - 1) < b->iova)
		return -1;
	if (a->iova > b->iova + (b->size - 1))
		return 1;
	return 0;
}

static struct dma_mapping *find_overlap(struct dma_map *map, u64 iova, u64 size)
{
	struct dma_mapping range = { .iova = iova, .size = size };
	struct dma_mapping **found = tfind(&range, &map->tree, compare_ranges);

	return found ? *found : NULL;
}

void *dma_translate_slow(struct dma_map *map, u64 iova, u64 *len, bool write)
{
	const struct dma_mapping **hint = &map->hints[iova / DMA_PAGE_SIZE % DMA_HINTS];
	const struct dma_mapping *mapping = *hint;

	if (dma_faulted(map))
		return NULL;
	if (iova - mapping->iova >= mapping->size) {
		mapping = find_overlap(map, iova, 1);
		if (!mapping)
			return NULL;
		*hint = mapping;
	}
	if (unlikely(!mapping->access) && !map->touched_unshared) {
		map->touched_unshared = true;
		eventfd_write(map->event_fd, 1);
	}
	map->last = mapping;
	return dma_mapping_translate(mapping, iova, len, write);
}

static int dma_copy(struct dma_map *map, u64 iova, u8 *buffer, u64 len, bool write)
{
	if (len && iova + (len - 1) < iova)
		return -EFAULT;
	while (len) {
		u64 part = len;
		void *guest = dma_translate(map, iova, &part, write);

		if (!guest)
			return -EFAULT;
		memcpy(write ? guest : buffer, write ? buffer : guest, part);
		iova += part;
		buffer += part;
		len -= part;
	}
	return dma_faulted(map) ? -EFAULT : 0;
}

int dma_read(struct dma_map *map, u64 iova, void *to, u64 len)
{
	return dma_copy(map, iova, to, len, false);
}

int dma_write(struct dma_map *map, u64 iova, const void *from, u64 len)
{
	return dma_copy(map, iova, (void *)from, len, true);
}

/* Lets the interrupted access finish on scratch memory, and makes every later translation fail. */
static bool absorb_fault(struct dma_map *map, uintptr_t address)
{
	for (unsigned int i = 0; i < DMA_MAX_FILES; i++) {
		struct dma_window *window = &map->windows[i];
		u64 offset = address - (uintptr_t)window->base;
		u64 size = map->table->files[i].size;

		if (!window->base || offset >= size)
			continue;
		offset -= offset % window->step;
		if (mmap(window->base + offset, min(window->step, size - offset),
			 PROT_READ | PROT_WRITE,
			 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
			 0) == MAP_FAILED)
			return false;
		window->faulted = true;
		map->faulted = true;
		map->last = &no_mapping;
		map->generation++;
		eventfd_write(map->event_fd, 1);
		return true;
	}
	return false;
}

static void handle_sigbus(int signo, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	struct dma_map *map = NULL;

	/* Only a signal from the kernel has an address. */
	if (info->si_code > 0)
		list_for_each_entry(map, &all_maps, node)
			if (absorb_fault(map, (uintptr_t)info->si_addr))
				break;
	if (!map) {
		sigaction(SIGBUS, &other_sigbus, NULL);
		raise(SIGBUS);
	}
	errno = saved_errno;
}

static int open_window(struct dma_map *map, unsigned int index, const struct dma_file *file)
{
	struct stat st;
	void *base;

	if (fstat(file->fd, &st))
		return -errno;
	base = mmap(NULL, file->size, PROT_READ | (file->writable ? PROT_WRITE : 0),
		    MAP_SHARED | MAP_NORESERVE, file->fd, 0);
	if (base == MAP_FAILED)
		return -errno;
	/* A core dump must neither disclose guest memory nor delay the next engine. */
	madvise(base, file->size, MADV_DONTDUMP);
	map->windows[index] = (struct dma_window){
		.base = base,
		/* On hugetlbfs the block size is that of a huge page, which cannot be split. */
		.step = max_t(u64, UNMAP_STEP, st.st_blksize),
	};
	map->file_bytes += file->size;
	return 0;
}

static void close_window(struct dma_map *map, unsigned int index)
{
	struct dma_window *window = &map->windows[index];
	u64 size = map->table->files[index].size;

	if (!window->base)
		return;
	release_mapping(window->base, size, window->step);
	map->file_bytes -= size;
	*window = (struct dma_window){};
}

static void release_file(struct dma_map *map, unsigned int index)
{
	struct dma_file *file = &map->table->files[index];

	close_window(map, index);
	file->size = 0;
	barrier();
	release_fd(file->fd);

	map->faulted = false;
	for (unsigned int i = 0; i < DMA_MAX_FILES; i++)
		if (map->windows[i].faulted)
			map->faulted = true;
}

static bool is_file(const struct dma_file *entry, const struct stat *file)
{
	return entry->size && entry->inode == file->st_ino && entry->device == file->st_dev;
}

bool dma_has_file(const struct dma_map *map, const struct stat *file)
{
	for (unsigned int i = 0; i < DMA_MAX_FILES; i++)
		if (is_file(&map->table->files[i], file))
			return true;
	return false;
}

/* Maps @fd's file as free entry @index, and returns that index. */
static int add_file(struct dma_map *map, int index, int fd, const struct stat *st, bool write)
{
	struct dma_file *entry = &map->table->files[index];
	struct dma_file fresh = {
		.size = st->st_size,
		.device = st->st_dev,
		.inode = st->st_ino,
		.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
		.writable = true,
	};
	int err;

	if (fresh.fd < 0)
		return -errno;
	err = open_window(map, index, &fresh);
	if (err && !write) {
		fresh.writable = false;
		err = open_window(map, index, &fresh);
	}
	if (err) {
		close(fresh.fd);
		return err;
	}

	fresh.size = 0;
	*entry = fresh;
	barrier();
	entry->size = st->st_size;
	return index;
}

/* Returns the index of an entry that maps @fd's file up to @end at least. */
static int get_file(struct dma_map *map, int fd, u64 end, bool write)
{
	struct dma_file *files = map->table->files;
	int index = -1;
	struct stat st;

	if (fstat(fd, &st))
		return -errno;
	if (end > (u64)st.st_size)
		return -EINVAL;

	for (int i = 0; i < DMA_MAX_FILES; i++) {
		if (is_file(&files[i], &st) && files[i].size >= end && (files[i].writable || !write))
			return i;
		if (!files[i].size && index < 0)
			index = i;
	}
	if (index < 0 || (u64)st.st_size > DMA_MAX_BYTES - map->file_bytes)
		return -ENOSPC;
	return add_file(map, index, fd, &st, write);
}

bool dma_can_share(int fd)
{
	/* Only tmpfs and hugetlbfs have seals. fstatfs() would tell too, but can block on FUSE. */
	return fcntl(fd, F_GET_SEALS) >= 0;
}

static int index_mapping(struct dma_map *map, struct dma_mapping *mapping)
{
	if (mapping->file != NO_FILE) {
		map->windows[mapping->file].users++;
		mapping->host = map->windows[mapping->file].base + mapping->offset;
	}
	map->count++;
	return tsearch(mapping, &map->tree, compare_ranges) ? 0 : -ENOMEM;
}

static void free_entry(struct dma_map *map, struct dma_mapping *mapping)
{
	mapping->size = 0;
	barrier();
	mapping->offset = map->free;
	map->free = mapping - map->table->mappings;
}

static struct dma_mapping *take_entry(struct dma_map *map)
{
	struct dma_table *table = map->table;
	struct dma_mapping *mapping;

	if (map->free != NO_ENTRY) {
		mapping = &table->mappings[map->free];
		map->free = mapping->offset;
		return mapping;
	}
	mapping = &table->mappings[table->used];
	mapping->size = 0;
	barrier();
	table->used++;
	return mapping;
}

static void remove_mapping(struct dma_map *map, struct dma_mapping *mapping)
{
	tdelete(mapping, &map->tree, compare_ranges);
	free_entry(map, mapping);
	map->count--;
	map->generation++;
	if (mapping->file != NO_FILE && !--map->windows[mapping->file].users)
		release_file(map, mapping->file);
}

static bool valid_range(u64 start, u64 size)
{
	return size && !((start | size) % DMA_PAGE_SIZE) && start + (size - 1) >= start;
}

static int add_mapping(struct dma_map *map, struct dma_mapping fields, u64 size)
{
	struct dma_mapping *mapping = take_entry(map);
	int err;

	*mapping = fields;
	barrier();
	mapping->size = size;

	err = index_mapping(map, mapping);
	if (err)
		remove_mapping(map, mapping);
	return err;
}

int dma_add(struct dma_map *map, u64 iova, u64 size, unsigned int access, int fd, u64 offset)
{
	int file = NO_FILE;

	if (!valid_range(iova, size) || !access)
		return -EINVAL;
	if (find_overlap(map, iova, size))
		return -EEXIST;
	if (map->count == DMA_MAX_MAPPINGS)
		return -ENOSPC;
	if (fd >= 0) {
		if (!valid_range(offset, size) || !(offset + size))
			return -EINVAL;
		file = get_file(map, fd, offset + size, access & DMA_WRITE);
		if (file < 0)
			return file;
	}

	return add_mapping(map, (struct dma_mapping){
		.iova = iova,
		.offset = offset,
		.file = file,
		.access = fd >= 0 ? access : 0,
	}, size);
}

int dma_add_window(struct dma_map *map, int fd, u64 size)
{
	const struct dma_mapping whole = { .access = DMA_READ | DMA_WRITE };
	const struct stat st = { .st_size = (off_t)size };
	int file = add_file(map, whole.file, fd, &st, true);

	return file < 0 ? file : add_mapping(map, whole, size);
}

int dma_remove(struct dma_map *map, u64 iova, u64 size)
{
	u64 last = iova + (size - 1);
	struct dma_mapping *mapping;

	if (!valid_range(iova, size))
		return -EINVAL;
	mapping = find_overlap(map, iova, 1);
	if (mapping && mapping->iova == iova && mapping->size == size) {
		remove_mapping(map, mapping);
		return 0;
	}

	if (mapping && mapping->iova != iova)
		return -EINVAL;
	mapping = find_overlap(map, last, 1);
	if (mapping && mapping->iova + (mapping->size - 1) != last)
		return -EINVAL;
	for (unsigned int removed = 0; (mapping = find_overlap(map, iova, size)); removed++) {
		if (removed == REMOVE_BATCH)
			return -EINPROGRESS;
		remove_mapping(map, mapping);
	}
	return 0;
}

/* For tdestroy(): the entries belong to the table, so there is nothing to free. */
static void keep_entry(void *mapping)
{
}

static void clear_index(struct dma_map *map)
{
	tdestroy(map->tree, keep_entry);
	map->tree = NULL;
	map->count = 0;
	map->free = NO_ENTRY;
	map->last = &no_mapping;
	for (unsigned int i = 0; i < DMA_HINTS; i++)
		map->hints[i] = &no_mapping;
	map->generation++;
}

/* Gives the system back the pages of the entries from table->used up to @old_used. */
static void shrink_table(struct dma_table *table, u32 old_used)
{
	size_t page = getpagesize();
	u8 *start = (u8 *)&table->mappings[table->used];
	u8 *end = (u8 *)&table->mappings[old_used];
	u8 *table_end = (u8 *)(table + 1);

	/* Round both up to a page, but stay inside the table. */
	start += -(uintptr_t)start % page;
	end += -(uintptr_t)end % page;
	if (end > table_end)
		end -= page;
	if (start < end)
		madvise(start, end - start, MADV_REMOVE);
}

int dma_remove_all(struct dma_map *map)
{
	struct dma_table *table = map->table;
	u32 old_used = table->used;

	while (table->used && old_used - table->used < REMOVE_BATCH) {
		struct dma_mapping *mapping = &table->mappings[table->used - 1];

		if (mapping->size)
			remove_mapping(map, mapping);
		barrier();
		table->used--;
	}
	map->free = NO_ENTRY;
	shrink_table(table, old_used);
	if (table->used)
		return -EINPROGRESS;
	map->touched_unshared = false;
	return 0;
}

static int adopt_table(struct dma_map *map)
{
	struct dma_table *table = map->table;

	for (unsigned int i = 0; i < DMA_MAX_FILES; i++)
		if (table->files[i].size)
			open_window(map, i, &table->files[i]);

	for (u32 i = 0; i < table->used; i++) {
		struct dma_mapping *mapping = &table->mappings[i];

		/* A file that cannot be mapped again costs only its own port. */
		if (mapping->size && mapping->file != NO_FILE &&
		    !map->windows[mapping->file].base) {
			mapping->access = 0;
			mapping->file = NO_FILE;
		}
		if (!mapping->size)
			free_entry(map, mapping);
		else if (index_mapping(map, mapping))
			return -ENOMEM;
	}

	for (unsigned int i = 0; i < DMA_MAX_FILES; i++)
		if (table->files[i].size && !map->windows[i].users)
			release_file(map, i);
	return 0;
}

int dma_map_init(struct dma_map *map, struct dma_table *table)
{
	struct sigaction action = { .sa_sigaction = handle_sigbus, .sa_flags = SA_SIGINFO };
	int err;

	*map = (struct dma_map){
		.table = table,
		.event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	if (map->event_fd < 0)
		return -errno;
	if (list_empty(&all_maps))
		sigaction(SIGBUS, &action, &other_sigbus);
	list_add(&map->node, &all_maps);

	clear_index(map);
	err = adopt_table(map);
	if (err)
		dma_map_destroy(map);
	return err;
}

void dma_map_destroy(struct dma_map *map)
{
	clear_index(map);
	for (unsigned int i = 0; i < DMA_MAX_FILES; i++)
		close_window(map, i);
	close(map->event_fd);
	list_del(&map->node);
	if (list_empty(&all_maps))
		sigaction(SIGBUS, &other_sigbus, NULL);
}
