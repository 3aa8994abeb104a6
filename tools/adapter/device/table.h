/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Objects by number. Numbers go round a 24-bit space, so a stale one finds
 * nothing for a long time. Their low bits pick the slot.
 */
#ifndef VERBENA_DEVICE_TABLE_H
#define VERBENA_DEVICE_TABLE_H

#include "base/util.h"

/* The numbers outside this range mean special QPs, multicast or the reserved lkey. */
#define TABLE_FIRST_ID		2
#define TABLE_LAST_ID		0xfffffe

struct object {
	u32 id;
};

struct table {
	struct object **slots;
	u32 mask;
	u32 count;
	u32 limit;
	u32 next_id;
	u32 sweep;		/* the slot at which table_any() looks first */
};

/* Pages are touched only as slots are used. */
int table_init(struct table *table, u32 limit, u32 first_id);
void table_destroy(struct table *table);
/* Numbers @object, or returns false if the table is full. */
bool table_add(struct table *table, struct object *object);
void table_remove(struct table *table, struct object *object);
/* Returns the first object at or after slot *@slot and steps past it, or NULL. */
struct object *table_next(const struct table *table, u32 *slot);
/* Returns some object, or NULL. Emptying the table in this way visits each slot once. */
struct object *table_any(struct table *table);

static __always_inline struct object *table_find(const struct table *table, u32 id)
{
	struct object *object = table->slots[id & table->mask];

	return object && object->id == id ? object : NULL;
}

#endif
