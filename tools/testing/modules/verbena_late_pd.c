// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A consumer that frees its PD only after its remove callback, as nvme-rdma can. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <rdma/ib_verbs.h>

static struct ib_client late_pd_client;
static struct ib_pd *late_pd;

static void late_pd_free(struct work_struct *work)
{
	ib_dealloc_pd(late_pd);
	late_pd = NULL;
	pr_info("freed its PD\n");
}

static DECLARE_DELAYED_WORK(late_pd_work, late_pd_free);

static int late_pd_add(struct ib_device *device)
{
	struct ib_pd *pd = late_pd ? ERR_PTR(-EBUSY) : ib_alloc_pd(device, 0);

	if (IS_ERR(pd))
		return PTR_ERR(pd);

	late_pd = pd;
	return 0;
}

static void late_pd_remove(struct ib_device *device, void *data)
{
	schedule_delayed_work(&late_pd_work, 2 * HZ);
}

static struct ib_client late_pd_client = {
	.name = KBUILD_MODNAME,
	.add = late_pd_add,
	.remove = late_pd_remove,
};

static int __init late_pd_init(void)
{
	return ib_register_client(&late_pd_client);
}

static void __exit late_pd_exit(void)
{
	ib_unregister_client(&late_pd_client);
	flush_delayed_work(&late_pd_work);
}

module_init(late_pd_init);
module_exit(late_pd_exit);
MODULE_DESCRIPTION("Test consumer that frees its PD late");
MODULE_LICENSE("Dual BSD/GPL");
