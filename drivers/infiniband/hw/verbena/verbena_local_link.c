// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The local bus's module: it adds and deletes links, and hands them to the service. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/dma-map-ops.h>
#include <linux/if_vlan.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/suspend.h>
#include <rdma/rdma_netlink.h>

#include "verbena_local.h"

/* How long "rdma link add" waits for a service that may be starting, and for one that is there. */
#define VERBENA_SERVICE_WAIT	(5 * HZ)
#define VERBENA_SESSION_WAIT	(10 * HZ)
/* A service with nothing to serve tries the control node ten times in this period. */
#define VERBENA_SERVICE_PERIOD	HZ

/* Held while any link is added, removed, suspended or resumed. */
static DEFINE_MUTEX(verbena_lifecycle_mutex);

/* Protects what follows. The list changes under both mutexes, and is read under either. */
DEFINE_MUTEX(verbena_links_mutex);
static LIST_HEAD(verbena_links);
static unsigned int verbena_adders;	/* calls of "rdma link add" under way */
static bool verbena_has_service;
static unsigned long verbena_service_seen;	/* when one last found nothing to serve, or 0 */

/* Woken when the service, a link or a session comes or goes. */
static DECLARE_WAIT_QUEUE_HEAD(verbena_changes);

static ssize_t netdev_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", dev_to_local(dev)->netdev->name);
}
static DEVICE_ATTR_RO(netdev);

static struct attribute *verbena_link_attrs[] = {
	&dev_attr_netdev.attr,
	NULL
};
ATTRIBUTE_GROUPS(verbena_link);

static void verbena_local_release(struct device *dev)
{
	struct verbena_local *link = dev_to_local(dev);

	verbena_window_destroy(&link->window);
	kvfree(link);
}

static struct verbena_local *verbena_local_create(const char *name, struct net_device *netdev)
{
	struct verbena_local *link;
	int err;

	link = kvzalloc_obj(*link);
	if (!link)
		return ERR_PTR(-ENOMEM);

	link->netdev = netdev;
	INIT_LIST_HEAD(&link->node);
	verbena_window_init(&link->window);
	verbena_session_init(&link->session);
	skb_queue_head_init(&link->wire.received);

	link->adapter.bus = &verbena_local_ops;
	link->adapter.bus_dev = &link->pdev.dev;
	link->adapter.bus_id.vendor = VERBENA_PCI_VENDOR;
	link->adapter.bus_id.part = VERBENA_PCI_DEVICE;
	link->adapter.netdev = netdev;
	strscpy(link->adapter.ib_name, name, sizeof(link->adapter.ib_name));

	link->pdev.name = KBUILD_MODNAME;
	link->pdev.id = PLATFORM_DEVID_AUTO;
	link->pdev.dev.groups = verbena_link_groups;
	link->pdev.dev.release = verbena_local_release;
	set_dma_ops(&link->pdev.dev, &verbena_window_dma_ops);
	dev_set_dma_coherent(&link->pdev.dev);
	err = platform_device_register(&link->pdev);
	if (err) {
		put_device(&link->pdev.dev);
		return ERR_PTR(err);
	}

	dev_hold(netdev);
	return link;
}

static void verbena_local_destroy(struct verbena_local *link)
{
	struct net_device *netdev = link->netdev;
	bool probed = link->probed;

	lockdep_assert_held(&verbena_lifecycle_mutex);

	mutex_lock(&verbena_links_mutex);
	link->probed = false;
	verbena_wire_stop(link);
	mutex_unlock(&verbena_links_mutex);
	if (probed)
		verbena_remove(&link->adapter);

	mutex_lock(&verbena_links_mutex);
	list_del(&link->node);
	mutex_unlock(&verbena_links_mutex);
	wake_up_all(&verbena_changes);

	WRITE_ONCE(link->removed, true);
	wake_up_interruptible_all(&link->session.readable);
	platform_device_unregister(&link->pdev);
	dev_put(netdev);
}

static bool verbena_is_vlan_on(struct net_device *vlan, struct net_device *lower)
{
	bool stacked;

	rcu_read_lock();
	stacked = is_vlan_dev(vlan) && netdev_has_upper_dev_all_rcu(lower, vlan);
	rcu_read_unlock();
	return stacked;
}

static int verbena_local_offer(struct verbena_local *link)
{
	struct verbena_local *other;
	int err;

	lockdep_assert_held(&verbena_links_mutex);

	list_for_each_entry(other, &verbena_links, node) {
		if (other->netdev == link->netdev) {
			pr_err("%s already has a link\n", link->netdev->name);
			return -EEXIST;
		}
		if (verbena_is_vlan_on(link->netdev, other->netdev) ||
		    verbena_is_vlan_on(other->netdev, link->netdev)) {
			pr_err("%s already has a link, and one on %s would share the VLAN's addresses\n",
			       other->netdev->name, link->netdev->name);
			return -EEXIST;
		}
	}

	err = verbena_wire_start(link);
	if (err == -EADDRINUSE)
		pr_err("UDP port %d is taken, probably by Soft-RoCE: delete its links and run `modprobe -r rdma_rxe`\n",
		       ROCE_V2_UDP_DPORT);
	if (err)
		return err;

	list_add_tail(&link->node, &verbena_links);
	wake_up_all(&verbena_changes);
	return 0;
}

static int verbena_local_start(struct verbena_local *link)
{
	int err;

	if (get_dma_ops(&link->pdev.dev) != &verbena_window_dma_ops) {
		pr_err("this kernel was built without CONFIG_ARCH_HAS_DMA_OPS, which a link needs\n");
		return -EOPNOTSUPP;
	}

	mutex_lock(&verbena_links_mutex);
	err = verbena_local_offer(link);
	mutex_unlock(&verbena_links_mutex);
	if (err)
		return err;

	if (wait_event_killable_timeout(verbena_changes,
					READ_ONCE(link->session.ready) || READ_ONCE(link->refused),
					VERBENA_SESSION_WAIT) < 0)
		return -EINTR;
	if (!READ_ONCE(link->session.ready)) {
		pr_err("the service has not taken the link: see `journalctl -u verbena`\n");
		return -ECONNREFUSED;
	}

	err = verbena_probe(&link->adapter);
	if (err)
		return err;

	mutex_lock(&verbena_links_mutex);
	link->probed = true;
	mutex_unlock(&verbena_links_mutex);
	/* No change of the interface was passed on until now. */
	verbena_port_event(&link->adapter, VERBENA_EV_PORT);
	return 0;
}

static void verbena_remove_deleted(struct work_struct *work)
{
	struct verbena_local *link, *next;

	mutex_lock(&verbena_lifecycle_mutex);
	list_for_each_entry_safe(link, next, &verbena_links, node)
		if (READ_ONCE(link->deleted))
			verbena_local_destroy(link);
	mutex_unlock(&verbena_lifecycle_mutex);
}

static DECLARE_WORK(verbena_removal_work, verbena_remove_deleted);

static int verbena_add_link(const char *name, struct net_device *netdev)
{
	struct verbena_local *link;
	int err;

	if (!wait_event_timeout(verbena_changes, READ_ONCE(verbena_has_service),
				VERBENA_SERVICE_WAIT)) {
		pr_err("no service has /dev/%s open: run `systemctl start verbena` or `verbena serve --local`\n",
		       VERBENA_LOCAL_NODE);
		return -ECONNREFUSED;
	}

	/* The interface's last link may have been deleted a moment ago. */
	flush_work(&verbena_removal_work);

	mutex_lock(&verbena_lifecycle_mutex);
	link = verbena_local_create(name, netdev);
	if (IS_ERR(link)) {
		err = PTR_ERR(link);
		goto out_unlock;
	}

	err = verbena_local_start(link);
	if (err)
		verbena_local_destroy(link);
out_unlock:
	mutex_unlock(&verbena_lifecycle_mutex);
	return err;
}

static int verbena_newlink(const char *name, struct net_device *netdev)
{
	int err;

	mutex_lock(&verbena_links_mutex);
	verbena_adders++;
	mutex_unlock(&verbena_links_mutex);

	err = verbena_add_link(name, netdev);

	mutex_lock(&verbena_links_mutex);
	verbena_adders--;
	mutex_unlock(&verbena_links_mutex);
	wake_up_all(&verbena_changes);
	return err;
}

static struct rdma_link_ops verbena_link_ops = {
	.type		= "verbena",
	.newlink	= verbena_newlink,
};

/* Callers hold locks that removal needs, so only the UDP port is given up at once. */
static void verbena_mark_deleted(struct verbena_local *link)
{
	WRITE_ONCE(link->deleted, true);
	verbena_wire_stop(link);
	queue_work(system_long_wq, &verbena_removal_work);
}

void verbena_local_delete(struct verbena_adapter *adapter)
{
	mutex_lock(&verbena_links_mutex);
	verbena_mark_deleted(to_local(adapter));
	mutex_unlock(&verbena_links_mutex);
}

static int verbena_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct verbena_local *link;

	mutex_lock(&verbena_links_mutex);
	list_for_each_entry(link, &verbena_links, node) {
		if (link->netdev != netdev)
			continue;
		if (event == NETDEV_UNREGISTER)
			verbena_mark_deleted(link);
		else if (link->probed)
			verbena_port_event(&link->adapter, VERBENA_EV_PORT);
	}
	mutex_unlock(&verbena_links_mutex);
	return NOTIFY_DONE;
}

static struct notifier_block verbena_netdev_notifier = { .notifier_call = verbena_netdev_event };

/* The adapter is frozen with all other processes, so a device's own callbacks come too late. */
static int verbena_pm_event(struct notifier_block *block, unsigned long event, void *unused)
{
	struct verbena_local *link;

	mutex_lock(&verbena_lifecycle_mutex);
	list_for_each_entry(link, &verbena_links, node) {
		if (event == PM_SUSPEND_PREPARE || event == PM_HIBERNATION_PREPARE ||
		    event == PM_RESTORE_PREPARE)
			verbena_suspend(&link->adapter);
		else
			verbena_resume(&link->adapter);
	}
	mutex_unlock(&verbena_lifecycle_mutex);
	return NOTIFY_DONE;
}

static struct notifier_block verbena_pm_notifier = { .notifier_call = verbena_pm_event };

void verbena_local_session_ready(struct verbena_local *link)
{
	mutex_lock(&verbena_links_mutex);
	if (link->probed)
		verbena_retry_now(&link->adapter);
	mutex_unlock(&verbena_links_mutex);
	wake_up_all(&verbena_changes);
}

void verbena_local_session_closed(struct verbena_local *link, bool served)
{
	mutex_lock(&verbena_links_mutex);
	link->session.taken = false;
	/* To offer the link again at once would keep such a service spinning. */
	WRITE_ONCE(link->refused, !served);
	mutex_unlock(&verbena_links_mutex);
	wake_up_all(&verbena_changes);
}

static struct verbena_local *verbena_waiting_link(void)
{
	struct verbena_local *link;

	lockdep_assert_held(&verbena_links_mutex);

	list_for_each_entry(link, &verbena_links, node)
		if (!link->session.taken && !link->refused && !link->deleted)
			return link;
	return NULL;
}

/*
 * Writeback and swap may depend on the caller, so its allocations must not wait for them.
 * This is PR_SET_IO_FLUSHER, for which the service would need a capability.
 */
static void verbena_become_flusher(void)
{
	current->flags |= PF_MEMALLOC_NOIO | PF_LOCAL_THROTTLE;
}

static int verbena_accept(struct verbena_local *link, struct verbena_local_accept __user *user)
{
	struct verbena_local_accept reply = {
		.version = VERBENA_LOCAL_VERSION,
		.window_size = PFN_PHYS(link->window.num_pages),
		.vlan = is_vlan_dev(link->netdev) ? vlan_dev_vlan_id(link->netdev) : 0,
	};

	/* A rename may be changing these, which at worst gives the adapter's port an odd name. */
	strscpy(reply.name, link->adapter.ib_name, sizeof(reply.name));
	strscpy(reply.netdev, link->netdev->name, sizeof(reply.netdev));
	memcpy(reply.mac, link->netdev->dev_addr, sizeof(reply.mac));
	if (copy_to_user(user, &reply, sizeof(reply)))
		return -EFAULT;

	verbena_become_flusher();
	return verbena_session_open(link);
}

static long verbena_control_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	struct verbena_local_accept __user *user = (void __user *)arg;
	struct verbena_local *link;
	u32 version;
	int ret;

	if (command != VERBENA_LOCAL_ACCEPT)
		return -ENOTTY;
	if (get_user(version, &user->version))
		return -EFAULT;
	if (version != VERBENA_LOCAL_VERSION)
		return -EPROTO;

	mutex_lock(&verbena_links_mutex);
	link = verbena_waiting_link();
	ret = link ? verbena_accept(link, user) : -EAGAIN;
	mutex_unlock(&verbena_links_mutex);
	return ret;
}

/* An open control node keeps the module loaded, so the service has it only while it is needed. */
static bool verbena_needs_service(void)
{
	lockdep_assert_held(&verbena_links_mutex);

	return verbena_adders || !list_empty(&verbena_links);
}

static __poll_t verbena_control_poll(struct file *file, poll_table *wait)
{
	__poll_t events;

	poll_wait(file, &verbena_changes, wait);
	mutex_lock(&verbena_links_mutex);
	events = verbena_waiting_link() ? EPOLLIN | EPOLLRDNORM : 0;
	if (!verbena_needs_service())
		events = EPOLLHUP;
	mutex_unlock(&verbena_links_mutex);
	return events;
}

static int verbena_control_open(struct inode *inode, struct file *file)
{
	struct verbena_local *link;
	int err = 0;

	mutex_lock(&verbena_links_mutex);
	if (verbena_has_service) {
		err = -EBUSY;
		goto out_unlock;
	}
	if (!verbena_needs_service()) {
		WRITE_ONCE(verbena_service_seen, jiffies);
		err = -ENODATA;
		goto out_unlock;
	}

	verbena_become_flusher();
	WRITE_ONCE(verbena_has_service, true);
	list_for_each_entry(link, &verbena_links, node)
		WRITE_ONCE(link->refused, false);
	wake_up_all(&verbena_changes);
out_unlock:
	mutex_unlock(&verbena_links_mutex);
	return err;
}

static int verbena_control_release(struct inode *inode, struct file *file)
{
	mutex_lock(&verbena_links_mutex);
	WRITE_ONCE(verbena_service_seen, verbena_needs_service() ? 0 : jiffies);
	WRITE_ONCE(verbena_has_service, false);
	mutex_unlock(&verbena_links_mutex);
	return 0;
}

static const struct file_operations verbena_control_fops = {
	.owner		= THIS_MODULE,
	.open		= verbena_control_open,
	.release	= verbena_control_release,
	.poll		= verbena_control_poll,
	.unlocked_ioctl	= verbena_control_ioctl,
};

static ssize_t served_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	unsigned long seen = READ_ONCE(verbena_service_seen);
	bool stands_by = seen && time_before(jiffies, seen + VERBENA_SERVICE_PERIOD);

	return sysfs_emit(buf, "%d\n", READ_ONCE(verbena_has_service) || stands_by);
}
static DEVICE_ATTR_RO(served);

static struct attribute *verbena_control_attrs[] = {
	&dev_attr_served.attr,
	NULL
};
ATTRIBUTE_GROUPS(verbena_control);

static struct miscdevice verbena_control = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= VERBENA_LOCAL_NODE,
	.mode	= 0600,
	.fops	= &verbena_control_fops,
	.groups	= verbena_control_groups,
};

static int __init verbena_local_init(void)
{
	int err;

	err = register_netdevice_notifier(&verbena_netdev_notifier);
	if (err)
		return err;

	err = register_pm_notifier(&verbena_pm_notifier);
	if (err)
		goto err_unregister_netdev;

	err = misc_register(&verbena_control);
	if (err)
		goto err_unregister_pm;

	rdma_link_register(&verbena_link_ops);
	return 0;

err_unregister_pm:
	unregister_pm_notifier(&verbena_pm_notifier);
err_unregister_netdev:
	unregister_netdevice_notifier(&verbena_netdev_notifier);
	return err;
}

static void __exit verbena_local_exit(void)
{
	rdma_link_unregister(&verbena_link_ops);
	misc_deregister(&verbena_control);
	unregister_pm_notifier(&verbena_pm_notifier);
	/* This tells the notifier that every interface is going, which deletes every link. */
	unregister_netdevice_notifier(&verbena_netdev_notifier);
	verbena_remove_deleted(NULL);
	cancel_work_sync(&verbena_removal_work);
}

module_init(verbena_local_init);
module_exit(verbena_local_exit);
MODULE_DESCRIPTION("Verbena RDMA links on any network interface");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RDMA_LINK("verbena");
