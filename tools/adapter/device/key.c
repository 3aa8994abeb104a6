// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What work requests do with keys: present, bind, register and invalidate them. */
#include "device/key.h"

#define MIN_TABLE_SIZE 16

/* The reserved lkey takes bus addresses as they are. */
static const struct buffer bus_space;

static bool is_window(const struct mr *mr)
{
	return mr->type >= VERBENA_MR_WINDOW1;
}

static inline enum reason check_use(const struct key_user *user, const struct mr *mr,
				    u32 key, u32 access)
{
	if (unlikely(!mr || mr->key != key))
		return REASON_KEY_UNKNOWN;
	if (unlikely(!mr->valid))
		return REASON_KEY_INVALID;
	if (unlikely(mr->pd != user->pd))
		return REASON_KEY_WRONG_PD;
	if (unlikely(mr->type == VERBENA_MR_WINDOW2) && mr->qpn != user->qpn)
		return REASON_KEY_WRONG_QP;
	if (unlikely((mr->access & access) != access))
		return REASON_KEY_ACCESS;
	return REASON_NONE;
}

static inline bool covers(const struct mr *mr, u64 addr, u64 length)
{
	return addr >= mr->iova && length <= mr->length && addr - mr->iova <= mr->length - length;
}

enum reason key_check_region(const struct key_user *user, u32 key, u32 access)
{
	return check_use(user, mr_find(user->dev, key), key, access);
}

enum reason key_check_remote(const struct key_user *user, u32 key, u64 addr, u32 length,
			     u32 access, struct extent *extent)
{
	const struct mr *mr = mr_find(user->dev, key);
	enum reason reason = check_use(user, mr, key, access);

	if (unlikely(reason))
		return reason;
	if (unlikely(!covers(mr, addr, length)))
		return REASON_KEY_BOUNDS;

	*extent = (struct extent){ &mr->buf, addr - mr->iova, length };
	if (unlikely(is_window(mr))) {
		extent->buf = &mr->parent->buf;
		extent->offset += mr->parent_offset;
	}
	return REASON_NONE;
}

static inline enum reason check_local(const struct key_user *user,
				      const struct verbena_sge *sge, u32 access,
				      struct extent *extent)
{
	u32 key = le32toh(sge->lkey), length = le32toh(sge->length);
	u64 addr = le64toh(sge->addr);
	enum reason reason;
	const struct mr *mr;

	if (key == VERBENA_RESERVED_LKEY) {
		*extent = (struct extent){ &bus_space, addr, length };
		if (!user->kernel)
			return REASON_KEY_PRIVILEGED;
		/* It gives no remote access, so it cannot be the sink of an iWARP READ. */
		return access & VERBENA_ACCESS_REMOTE_WRITE ? REASON_KEY_ACCESS : REASON_NONE;
	}

	mr = mr_find(user->dev, key);
	reason = check_use(user, mr, key, access);
	if (unlikely(reason))
		return reason;
	if (unlikely(is_window(mr)))
		return REASON_KEY_ACCESS;
	if (unlikely(!covers(mr, addr, length)))
		return REASON_KEY_BOUNDS;
	*extent = (struct extent){ &mr->buf, addr - mr->iova, length };
	return REASON_NONE;
}

enum reason key_check_list(const struct key_user *user, const struct verbena_sge *sges,
			   unsigned int num_sge, u32 offset, u32 length, u32 access,
			   struct extent *extents)
{
	for (const struct verbena_sge *sge = sges; length && sge < sges + num_sge; sge++) {
		u32 size = le32toh(sge->length);
		enum reason reason;

		if (offset >= size) {
			offset -= size;
			continue;
		}
		reason = check_local(user, sge, access, extents);
		if (unlikely(reason))
			return reason;
		extents->offset += offset;
		extents->length = min(size - offset, length);
		length -= extents++->length;
		offset = 0;
	}
	return length ? REASON_BAD_WQE : REASON_NONE;
}

void window_unbind(struct mr *window)
{
	if (window->parent)
		window->parent->windows--;
	window->parent = NULL;
	window->valid = false;
}

/* Finds a key's MR or window, ignoring the low byte, which its owner may change. */
static enum reason find_own(const struct key_user *user, u32 key, struct mr **mr)
{
	*mr = mr_find(user->dev, key);
	if (!*mr)
		return REASON_KEY_UNKNOWN;
	return (*mr)->pd == user->pd ? REASON_NONE : REASON_KEY_WRONG_PD;
}

enum reason key_invalidate(const struct key_user *user, u32 key)
{
	struct mr *mr;
	enum reason reason = find_own(user, key, &mr);

	if (reason)
		return reason;
	if (mr->type != VERBENA_MR_FAST_REG && mr->type != VERBENA_MR_WINDOW2)
		return REASON_KEY_NOT_INVALIDATABLE;
	/* Kernel consumers invalidate before each registration, so a second time is no error. */
	if (!mr->valid)
		return REASON_NONE;
	reason = check_use(user, mr, key, 0);
	if (reason)
		return reason;
	if (mr->windows)
		return REASON_KEY_IN_USE;
	window_unbind(mr);
	return REASON_NONE;
}

bool key_grow_table(struct device *dev, struct mr *mr, u32 pages)
{
	u32 size = ALIGN(pages, MIN_TABLE_SIZE);
	__le64 *table;

	if (pages <= mr->table_size)
		return true;
	table = device_alloc(dev, size * sizeof(*table));
	if (!table)
		return false;
	device_free(dev, mr->table, mr->table_size * sizeof(*table));
	mr->table = table;
	mr->table_size = size;
	return true;
}

/* The consumer may refill its table as soon as the request completes. */
static enum reason copy_table(struct device *dev, struct mr *mr)
{
	struct buffer *buf = &mr->buf;

	if (buf->levels > 1 ||
	    mr->length > ((u64)VERBENA_MAX_FAST_REG_PAGES << buf->page_shift) - buf->offset)
		return REASON_BAD_WQE;
	buf->num_pages = DIV_ROUND_UP(buf->offset + mr->length, BIT_ULL(buf->page_shift));

	if (!key_grow_table(dev, mr, buf->num_pages))
		return REASON_MEMORY_LIMIT;
	buf->pages = mr->table;
	if (dma_read(&dev->bus.dma, buf->addr, mr->table, buf->num_pages * sizeof(*mr->table)))
		return REASON_DMA_FAULT;
	return REASON_NONE;
}

enum reason key_register(const struct key_user *user, u32 key, u64 iova,
			 const struct verbena_reg_ext *reg)
{
	struct mr *mr;
	enum reason reason = find_own(user, key, &mr);

	if (!user->kernel)
		return REASON_KEY_PRIVILEGED;
	if (reason)
		return reason;
	if (mr->type != VERBENA_MR_FAST_REG)
		return REASON_KEY_ACCESS;
	if (mr->valid)
		return REASON_KEY_IN_USE;

	mr->access = le32toh(reg->access);
	mr->iova = mr->access & VERBENA_ACCESS_ZERO_BASED ? 0 : iova;
	mr->length = le64toh(reg->length);
	if (!buffer_init(&mr->buf, &reg->buf))
		return REASON_BAD_WQE;
	if (mr->buf.levels && mr->length)
		reason = copy_table(user->dev, mr);
	if (reason)
		return reason;
	mr->key = key;
	mr->valid = true;
	return REASON_NONE;
}

static enum reason check_bind_target(const struct key_user *user, const struct mr *mr,
				     u64 addr, const struct verbena_bind_ext *bind)
{
	u32 needed = VERBENA_ACCESS_MW_BIND;
	enum reason reason;

	if (le32toh(bind->access) & (VERBENA_ACCESS_REMOTE_WRITE | VERBENA_ACCESS_REMOTE_ATOMIC))
		needed |= VERBENA_ACCESS_LOCAL_WRITE;
	reason = check_use(user, mr, le32toh(bind->mr_key), needed);
	if (reason)
		return reason;
	if (is_window(mr))
		return REASON_BAD_BIND;
	return covers(mr, addr, le64toh(bind->length)) ? REASON_NONE : REASON_KEY_BOUNDS;
}

enum reason key_bind(const struct key_user *user, enum verbena_mr_type type, u32 key,
		     u64 addr, const struct verbena_bind_ext *bind)
{
	struct mr *window, *mr = mr_find(user->dev, le32toh(bind->mr_key));
	bool zero_based = le32toh(bind->access) & VERBENA_ACCESS_ZERO_BASED;
	enum reason reason = find_own(user, key, &window);

	if (reason)
		return reason;
	if (window->type != type || (type == VERBENA_MR_WINDOW1 ? zero_based : !bind->length))
		return REASON_BAD_BIND;
	if (type == VERBENA_MR_WINDOW2 && window->valid)
		return REASON_KEY_IN_USE;
	if (bind->length)
		reason = check_bind_target(user, mr, addr, bind);
	if (reason)
		return reason;

	window_unbind(window);
	window->key = key;
	/* The verbs rules: a bind of length 0 invalidates a type 1 window. */
	if (!bind->length)
		return REASON_NONE;

	mr->windows++;
	window->parent = mr;
	window->parent_offset = addr - mr->iova;
	window->iova = zero_based ? 0 : addr;
	window->length = le64toh(bind->length);
	window->access = le32toh(bind->access);
	window->qpn = user->qpn;
	window->valid = true;
	return REASON_NONE;
}
