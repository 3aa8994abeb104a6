// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A consumer that frees its PD only after its remove callback, as nvme-rdma can. */

#include <linux/module.h>
#include <rdma/ib_verbs.h>

static struct ib_client straggler_client;
static struct ib_pd *straggler_pd;

static void straggler_let_go(struct work_struct *work)
{
	ib_dealloc_pd(straggler_pd);
	straggler_pd = NULL;
	pr_info("verbena_straggler: freed its PD\n");
}

static DECLARE_DELAYED_WORK(straggler_work, straggler_let_go);

static int straggler_add(struct ib_device *device)
{
	struct ib_pd *pd = straggler_pd ? ERR_PTR(-EBUSY) : ib_alloc_pd(device, 0);

	if (IS_ERR(pd))
		return PTR_ERR(pd);

	straggler_pd = pd;
	return 0;
}

static void straggler_remove(struct ib_device *device, void *data)
{
	schedule_delayed_work(&straggler_work, 2 * HZ);
}

static struct ib_client straggler_client = {
	.name = KBUILD_MODNAME,
	.add = straggler_add,
	.remove = straggler_remove,
};

static int __init straggler_init(void)
{
	return ib_register_client(&straggler_client);
}

static void __exit straggler_exit(void)
{
	ib_unregister_client(&straggler_client);
	flush_delayed_work(&straggler_work);
}

module_init(straggler_init);
module_exit(straggler_exit);
MODULE_DESCRIPTION("Test consumer that lets go of a device late");
MODULE_LICENSE("Dual BSD/GPL");
