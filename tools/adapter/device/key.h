/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Memory regions and windows, and every check that a key has to pass. */
#ifndef VERBENA_DEVICE_KEY_H
#define VERBENA_DEVICE_KEY_H

#include "device/cursor.h"
#include "device/device.h"

/* Who presents a key. */
struct key_user {
	struct device *dev;
	u32 pd;
	u32 qpn;
	bool kernel;
};

struct mr {
	struct object object;	/* its number is the key's upper part */
	u32 key;
	u32 pd;
	u32 access;
	u8 type;		/* enum verbena_mr_type */
	bool valid;
	u64 iova;
	u64 length;
	struct buffer buf;	/* of a region */

	/* A bound window: where it starts in its region, and for type 2 its QP. */
	struct mr *parent;
	u64 parent_offset;
	u32 qpn;

	u32 windows;		/* bound to this region */
	__le64 *table;		/* room for a fast registration's pages */
	u32 table_size;
	struct buffer resident;	/* if @buf is on-demand: the same, as BUFFER_RESIDENT */
};

static __always_inline struct mr *mr_find(const struct device *dev, u32 key)
{
	return (struct mr *)table_find(&dev->mrs, key >> VERBENA_KEY_SHIFT);
}

/* All of these return REASON_NONE, or why not. */

/* Checks a peer's access to a range that is not empty. */
enum reason key_check_remote(const struct key_user *user, u32 key, u64 addr, u32 length,
			     u32 access, struct extent *extent);
/* The same for a FLUSH of a whole region. */
enum reason key_check_region(const struct key_user *user, u32 key, u32 access);
/*
 * Checks the entries that hold @length bytes at @offset of a scatter list, and
 * fills as many of @extents, which has room for @num_sge.
 */
enum reason key_check_list(const struct key_user *user, const struct verbena_sge *sges,
			   unsigned int num_sge, u32 offset, u32 length, u32 access,
			   struct extent *extents);

enum reason key_invalidate(const struct key_user *user, u32 key);
/* Makes room for a fast registration of so many pages. Returns false if there is no memory. */
bool key_grow_table(struct device *dev, struct mr *mr, u32 pages);
enum reason key_register(const struct key_user *user, u32 key, u64 iova,
			 const struct verbena_reg_ext *reg);
enum reason key_bind(const struct key_user *user, enum verbena_mr_type type, u32 key,
		     u64 addr, const struct verbena_bind_ext *bind);

enum verbena_cmd_status mr_create_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status mr_modify_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status mr_destroy_cmd(struct device *dev, struct verbena_cmd *cmd);
/* For a reset. Returns false if there is none. */
bool mr_destroy_any(struct device *dev);
void window_unbind(struct mr *window);

#endif
