// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finding an object by the adapter's number, safely against its destruction. */

#include "verbena.h"

static u16 verbena_destroy_op(struct verbena_adapter *adapter, struct xarray *table)
{
	if (table == &adapter->cqs)
		return VERBENA_CMD_DESTROY_CQ;
	if (table == &adapter->srqs)
		return VERBENA_CMD_DESTROY_SRQ;
	return VERBENA_CMD_DESTROY_QP;
}

/* The caller has set @obj->event, which may run before this returns. */
int verbena_obj_create(struct verbena_adapter *adapter, struct xarray *table,
		       struct verbena_obj *obj, u16 op, const void *in, size_t len)
{
	int err;

	obj->id = 0;
	refcount_set(&obj->refs, 1);
	init_completion(&obj->released);

	err = verbena_cmd_exec(adapter, op, &obj->id, in, len, NULL, 0);
	if (err)
		return err;

	err = xa_insert_irq(table, obj->id, obj, GFP_KERNEL);
	if (err == -EBUSY) {
		verbena_fail(adapter, "adapter gave two objects one number");
		return -EIO;
	}
	if (err)
		verbena_cmd_destroy(adapter, verbena_destroy_op(adapter, table), obj->id);
	return err;
}

/* Afterwards neither the adapter nor an event uses the object. */
void verbena_obj_destroy(struct verbena_adapter *adapter, struct xarray *table,
			 struct verbena_obj *obj)
{
	/* Before the command, after which the adapter may give the number to a new object. */
	xa_erase_irq(table, obj->id);
	verbena_cmd_destroy(adapter, verbena_destroy_op(adapter, table), obj->id);

	if (!refcount_dec_and_test(&obj->refs))
		wait_for_completion(&obj->released);
}

struct verbena_obj *verbena_obj_get(struct xarray *table, u32 id)
{
	struct verbena_obj *obj;
	unsigned long flags;

	xa_lock_irqsave(table, flags);
	obj = xa_load(table, id);
	if (obj)
		refcount_inc(&obj->refs);
	xa_unlock_irqrestore(table, flags);
	return obj;
}

void verbena_obj_put(struct verbena_obj *obj)
{
	if (refcount_dec_and_test(&obj->refs))
		complete(&obj->released);
}

void verbena_obj_event(struct xarray *table, u32 id, u32 event)
{
	struct verbena_obj *obj = verbena_obj_get(table, id);

	if (!obj)
		return;

	obj->event(obj, event);
	verbena_obj_put(obj);
}

void verbena_obj_broadcast(struct xarray *table, u32 event)
{
	unsigned long id;
	void *entry;

	xa_for_each(table, id, entry) {
		/* The enabling runs the softirqs that a handler raises, without delay. */
		local_bh_disable();
		verbena_obj_event(table, id, event);
		local_bh_enable();
		cond_resched();
	}
}
