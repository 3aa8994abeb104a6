// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module, and the workqueue that runs every callback. */

#include <linux/module.h>
#include <linux/slab.h>

#include "ep.h"

struct workqueue_struct *verbena_cm_wq;
struct kmem_cache *verbena_ep_cache;

void verbena_cm_barrier(void)
{
	flush_workqueue(verbena_cm_wq);
}
EXPORT_SYMBOL(verbena_cm_barrier);

static int __init verbena_cm_init(void)
{
	verbena_ep_cache = KMEM_CACHE(verbena_ep, 0);
	if (!verbena_ep_cache)
		return -ENOMEM;

	/* A step may sleep until the peer answers, and must not hold up other endpoints. */
	verbena_cm_wq = alloc_workqueue("verbena_cm", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	if (!verbena_cm_wq) {
		kmem_cache_destroy(verbena_ep_cache);
		return -ENOMEM;
	}
	return 0;
}

static void __exit verbena_cm_exit(void)
{
	destroy_workqueue(verbena_cm_wq);
	kmem_cache_destroy(verbena_ep_cache);
}

/* Built in, it has to be ready before its consumers' module_init(). */
subsys_initcall(verbena_cm_init);
module_exit(verbena_cm_exit);

MODULE_DESCRIPTION("RDMA connection-manager helpers: reject reasons and endpoints");
MODULE_LICENSE("Dual BSD/GPL");
