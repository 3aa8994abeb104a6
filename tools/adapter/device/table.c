// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <stdlib.h>

#include "device/table.h"

int table_init(struct table *table, u32 limit, u32 first_id)
{
	/* A power of two, and at most two thirds full, so the search for a free slot is short. */
	u32 slots = 1U << (32 - __builtin_clz(limit + limit / 2));

	*table = (struct table){
		.slots = calloc(slots, sizeof(struct object *)),
		.mask = slots - 1,
		.limit = limit,
		.next_id = first_id,
	};
	return table->slots ? 0 : -ENOMEM;
}

void table_destroy(struct table *table)
{
	free(table->slots);
	table->slots = NULL;
}

bool table_add(struct table *table, struct object *object)
{
	if (table->count == table->limit)
		return false;
	do {
		if (table->next_id < TABLE_FIRST_ID || table->next_id > TABLE_LAST_ID)
			table->next_id = TABLE_FIRST_ID;
		object->id = table->next_id++;
	} while (table->slots[object->id & table->mask]);

	table->slots[object->id & table->mask] = object;
	table->count++;
	return true;
}

void table_remove(struct table *table, struct object *object)
{
	table->slots[object->id & table->mask] = NULL;
	table->count--;
}

struct object *table_next(const struct table *table, u32 *slot)
{
	while (table->count && *slot <= table->mask) {
		struct object *object = table->slots[(*slot)++];

		if (object)
			return object;
	}
	return NULL;
}

struct object *table_any(struct table *table)
{
	if (!table->count)
		return NULL;
	while (!table->slots[table->sweep])
		table->sweep = (table->sweep + 1) & table->mask;
	return table->slots[table->sweep];
}
