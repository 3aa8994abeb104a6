// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The reasons for the latest refusals. A verb can return only an errno, and the kernel's log
 * is closed to most users, so the provider asks here why its thread's call has just failed.
 */

#include <linux/sched.h>
#include <rdma/uverbs_ioctl.h>

#include "verbena_verbs.h"

#define UVERBS_MODULE_NAME verbena
#include <rdma/uverbs_named_ioctl.h>

/* A reason is lost only if this many others are given before its thread asks for it. */
#define VERBENA_REFUSALS	32

static struct verbena_refusal {
	pid_t thread;			/* 0 if the slot is free */
	u64 thread_start;		/* tells it from a later thread with the same ID */
	struct verbena_ib_refusal_resp resp;
} verbena_refusals[VERBENA_REFUSALS];
static unsigned int verbena_next_refusal;
/* Protects the two above. Callers may have interrupts off. */
static DEFINE_SPINLOCK(verbena_refusals_lock);

static struct verbena_refusal *verbena_own_refusal(void)
{
	struct verbena_refusal *slot;

	lockdep_assert_held(&verbena_refusals_lock);

	for (slot = verbena_refusals; slot < verbena_refusals + VERBENA_REFUSALS; slot++)
		if (slot->thread == current->pid && slot->thread_start == current->start_time)
			return slot;
	return NULL;
}

/* Use verbena_refuse(). */
void verbena_record_refusal(long err, const char *fmt, ...)
{
	struct verbena_ib_refusal_resp resp = { .error = -err };
	struct verbena_refusal *slot;
	unsigned long flags;
	va_list args;

	if (!in_task() || current->flags & PF_KTHREAD)
		return;

	va_start(args, fmt);
	vsnprintf(resp.reason, sizeof(resp.reason), fmt, args);
	va_end(args);

	spin_lock_irqsave(&verbena_refusals_lock, flags);
	slot = verbena_own_refusal();
	if (!slot)
		slot = &verbena_refusals[verbena_next_refusal++ % VERBENA_REFUSALS];
	slot->thread = current->pid;
	slot->thread_start = current->start_time;
	slot->resp = resp;
	spin_unlock_irqrestore(&verbena_refusals_lock, flags);
}

static int UVERBS_HANDLER(VERBENA_IB_METHOD_TAKE_REFUSAL)(struct uverbs_attr_bundle *attrs)
{
	struct verbena_ib_refusal_resp resp = {};
	struct verbena_refusal *slot;

	spin_lock_irq(&verbena_refusals_lock);
	slot = verbena_own_refusal();
	if (slot) {
		resp = slot->resp;
		slot->thread = 0;
	}
	spin_unlock_irq(&verbena_refusals_lock);

	return uverbs_copy_to(attrs, VERBENA_IB_ATTR_TAKE_REFUSAL_RESP, &resp, sizeof(resp));
}

DECLARE_UVERBS_NAMED_METHOD(VERBENA_IB_METHOD_TAKE_REFUSAL,
			    UVERBS_ATTR_PTR_OUT(VERBENA_IB_ATTR_TAKE_REFUSAL_RESP,
						UVERBS_ATTR_TYPE(struct verbena_ib_refusal_resp),
						UA_MANDATORY));

ADD_UVERBS_METHODS(verbena_refusal_methods, UVERBS_OBJECT_DEVICE,
		   &UVERBS_METHOD(VERBENA_IB_METHOD_TAKE_REFUSAL));

const struct uapi_definition verbena_refusal_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &verbena_refusal_methods),
	{}
};
