// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Starting, watching, failing and restarting the adapter.
 *
 * A failure runs in two steps. verbena_fail() fences the adapter and marks it dead,
 * from which moment queues flush in software and memory may be freed. The recovery
 * work then replaces the ib_device; the netdev stays.
 */

#include <linux/delay.h>

#include "verbena.h"

#define VERBENA_HEALTH_PERIOD		(HZ / 2)
/* Interrupts that find no event are normal under load, so they share one check. */
#define VERBENA_SUSPECT_DELAY		(HZ / 50)
/* The hypervisor gives up on a stalled read after seconds, and on a lost adapter at once. */
#define VERBENA_STALL_MS		1000
#define VERBENA_FENCE_RETRY_MS		100
#define VERBENA_CONSUMER_PATIENCE	(3 * HZ / 2)
#define VERBENA_RESTART_DELAY		(HZ / 4)
#define VERBENA_RESTART_ATTEMPTS	40

static u32 verbena_read_state(struct verbena_adapter *adapter)
{
	return readl(adapter->regs + VERBENA_REG_STATE);
}

static bool verbena_try_fence(struct verbena_adapter *adapter)
{
	struct pci_dev *pdev = adapter->pdev;
	ktime_t start;
	u16 command;

	if (pci_dev_is_disconnected(pdev))
		return true;

	writel(VERBENA_CONTROL_RESET, adapter->regs + VERBENA_REG_CONTROL);
	if (verbena_read_state(adapter) == VERBENA_HW_DISABLED)
		return true;

	/* The registers do not answer, but configuration space may. */
	pci_clear_master(pdev);
	start = ktime_get();
	pci_read_config_word(pdev, PCI_COMMAND, &command);
	if (PCI_POSSIBLE_ERROR(command))
		return ktime_ms_delta(ktime_get(), start) < VERBENA_STALL_MS;

	return !(command & PCI_COMMAND_MASTER);
}

/*
 * Returns once the adapter cannot touch memory. A stalled adapter may wake and write at
 * any time, so there is no safe way to give up: only an answer, the loss of the
 * connection or an unplug ends the wait.
 */
static void verbena_fence_off(struct verbena_adapter *adapter)
{
	while (!verbena_try_fence(adapter)) {
		dev_warn_ratelimited(&adapter->pdev->dev,
				     "adapter is stalled; its memory stays reserved\n");
		msleep(VERBENA_FENCE_RETRY_MS);
	}
}

/* With a reason, this is a failure that consumers hear of and the driver recovers from. */
void verbena_fail(struct verbena_adapter *adapter, const char *why)
{
	mutex_lock(&adapter->fail_lock);
	if (adapter->dead)
		goto out;

	if (why)
		dev_err(&adapter->pdev->dev, "%s; failing all queues\n", why);

	verbena_fence_off(adapter);
	WRITE_ONCE(adapter->status->dead, 1);
	WRITE_ONCE(adapter->dead, true);
	/* Whoever posts or arms after the broadcast has passed must see the flags. */
	smp_mb();

	wake_up(&adapter->cmdq.wait);
	verbena_port_event(adapter, VERBENA_EV_DEAD);
	verbena_obj_broadcast(&adapter->qps, VERBENA_EV_DEAD);
	verbena_obj_broadcast(&adapter->cqs, VERBENA_EV_DEAD);
	if (why)
		queue_delayed_work(adapter->wq, &adapter->recovery_work, 0);
out:
	mutex_unlock(&adapter->fail_lock);
}

static void verbena_check(struct verbena_adapter *adapter)
{
	u32 state;

	if (verbena_has_died(adapter))
		return;

	state = verbena_read_state(adapter);
	if (state == VERBENA_HW_READY)
		return;

	if (PCI_POSSIBLE_ERROR(state))
		verbena_fail(adapter, "adapter does not answer");
	else if (state == VERBENA_HW_FATAL)
		verbena_fail(adapter, "adapter reports a fatal error");
	else
		verbena_fail(adapter, "adapter lost its state");
}

static void verbena_health_work(struct work_struct *work)
{
	struct verbena_adapter *adapter = container_of(work, typeof(*adapter), health_work.work);

	verbena_check(adapter);
	queue_delayed_work(adapter->wq, &adapter->health_work, VERBENA_HEALTH_PERIOD);
}

static void verbena_suspect_work(struct work_struct *work)
{
	verbena_check(container_of(work, struct verbena_adapter, suspect_work.work));
}

void verbena_health_suspect(struct verbena_adapter *adapter)
{
	queue_delayed_work(adapter->wq, &adapter->suspect_work, VERBENA_SUSPECT_DELAY);
}

static int verbena_check_abi(struct verbena_adapter *adapter)
{
	u32 magic = readl(adapter->regs + VERBENA_REG_MAGIC);
	struct device *dev = &adapter->pdev->dev;
	u32 version;

	if (PCI_POSSIBLE_ERROR(magic)) {
		dev_err(dev, "adapter is gone: run `verbena serve`, then unplug and plug the device\n");
		return -ENODEV;
	}
	if (magic != VERBENA_MAGIC) {
		dev_err(dev, "not a Verbena adapter: magic %#x\n", magic);
		return -ENODEV;
	}

	version = readl(adapter->regs + VERBENA_REG_VERSION);
	if (version != VERBENA_HW_VERSION) {
		dev_err(dev, "adapter has device ABI %u and this driver %u: upgrade the %s\n",
			version, VERBENA_HW_VERSION,
			version > VERBENA_HW_VERSION ? "guest's driver" : "host's verbena");
		return -ENODEV;
	}
	return 0;
}

static int verbena_read_caps(struct verbena_adapter *adapter)
{
	struct verbena_cmd_device caps;
	int err;

	err = verbena_cmd_query(adapter, VERBENA_CMD_QUERY_DEVICE, 0, &caps, sizeof(caps));
	if (err == -EIO)
		dev_err(&adapter->pdev->dev,
			"adapter answers no command: guest RAM must have share=on (see `verbena attach-args`)\n");
	if (err)
		return err;

	if (caps.transport > VERBENA_TRANSPORT_IB ||
	    (adapter->netdev && caps.transport != adapter->caps.transport)) {
		dev_err(&adapter->pdev->dev, "adapter has unexpected transport %u\n",
			caps.transport);
		return -ENODEV;
	}

	adapter->caps = caps;
	return 0;
}

/* Undoes verbena_enable(). */
static void verbena_disable(struct verbena_adapter *adapter)
{
	verbena_fail(adapter, NULL);
	verbena_eqs_stop(adapter);
	cancel_delayed_work_sync(&adapter->health_work);
	cancel_delayed_work_sync(&adapter->suspect_work);
	flush_work(&adapter->event_work);
	/* Processes that have the page mapped keep it. */
	free_page((unsigned long)adapter->status);
	adapter->status = NULL;
}

static int verbena_enable(struct verbena_adapter *adapter)
{
	struct verbena_ib_status *status;
	int err;

	err = verbena_check_abi(adapter);
	if (err)
		return err;

	status = (void *)get_zeroed_page(GFP_KERNEL);
	if (!status)
		return -ENOMEM;

	/* A kernel that crashed may have left the adapter running. */
	verbena_fence_off(adapter);
	pci_set_master(adapter->pdev);
	pci_save_state(adapter->pdev);
	verbena_cmdq_enable(adapter);

	mutex_lock(&adapter->fail_lock);
	adapter->status = status;
	WRITE_ONCE(adapter->dead, false);
	mutex_unlock(&adapter->fail_lock);
	queue_delayed_work(adapter->wq, &adapter->health_work, VERBENA_HEALTH_PERIOD);

	err = verbena_read_caps(adapter);
	if (err)
		goto err_disable;
	status->transport = adapter->caps.transport;

	err = verbena_eqs_start(adapter);
	if (err)
		goto err_disable;
	return 0;

err_disable:
	verbena_disable(adapter);
	return err;
}

static int verbena_start(struct verbena_adapter *adapter)
{
	int err;

	lockdep_assert_held(&adapter->lifecycle_lock);

	err = verbena_enable(adapter);
	if (err)
		return err;

	err = verbena_netdev_attach(adapter);
	if (err)
		goto err_disable;

	err = verbena_register(adapter);
	if (err)
		goto err_detach;

	adapter->started = true;
	adapter->restart_attempts = 0;
	return 0;

err_detach:
	verbena_netdev_detach(adapter);
err_disable:
	verbena_disable(adapter);
	return err;
}

static void verbena_stop(struct verbena_adapter *adapter)
{
	lockdep_assert_held(&adapter->lifecycle_lock);

	if (!adapter->started)
		return;

	verbena_unregister(adapter);
	verbena_netdev_detach(adapter);
	verbena_disable(adapter);
	adapter->started = false;
}

/*
 * A consumer that still holds a device when it is unregistered takes that as final:
 * nvme-rdma deletes the controller. One that first sees its queues flushed lets go
 * and reconnects later. So wait for as long as consumers keep letting go.
 */
static void verbena_await_consumers(struct verbena_adapter *adapter)
{
	struct verbena_dev *dev = adapter->dev;
	int left;

	if (!adapter->started)
		return;

	/* Deliver the fatal event while there are clients to hear it. */
	flush_work(&adapter->event_work);
	flush_workqueue(ib_wq);

	do {
		left = atomic_read(&dev->consumers);
	} while (left && wait_event_timeout(dev->consumers_wait,
					    atomic_read(&dev->consumers) < left,
					    VERBENA_CONSUMER_PATIENCE));
}

static void verbena_recovery_work(struct work_struct *work)
{
	struct verbena_adapter *adapter = container_of(work, typeof(*adapter), recovery_work.work);
	struct device *dev = &adapter->pdev->dev;
	int err;

	mutex_lock(&adapter->lifecycle_lock);
	if (!adapter->wanted || !verbena_has_died(adapter))
		goto out;

	verbena_await_consumers(adapter);
	verbena_stop(adapter);

	err = verbena_start(adapter);
	if (!err) {
		dev_info(dev, "recovered as %s\n", dev_name(&adapter->dev->ibdev.dev));
	} else if (err != -ENODEV && ++adapter->restart_attempts < VERBENA_RESTART_ATTEMPTS) {
		mod_delayed_work(adapter->wq, &adapter->recovery_work, VERBENA_RESTART_DELAY);
	} else {
		dev_err(dev, "cannot recover: %pe\n", ERR_PTR(err));
		adapter->wanted = false;
	}
out:
	mutex_unlock(&adapter->lifecycle_lock);
}

int verbena_bring_up(struct verbena_adapter *adapter)
{
	int err = 0;

	mutex_lock(&adapter->lifecycle_lock);
	if (!adapter->started)
		err = verbena_start(adapter);
	adapter->wanted = !err;
	mutex_unlock(&adapter->lifecycle_lock);
	return err;
}

/*
 * When @orderly, the device is going for good and consumers may say goodbye to their
 * peers. Otherwise they see a failure, from which they can come back.
 */
void verbena_take_down(struct verbena_adapter *adapter, bool orderly)
{
	mutex_lock(&adapter->lifecycle_lock);
	adapter->wanted = false;
	if (orderly) {
		verbena_check(adapter);
	} else {
		verbena_fail(adapter, NULL);
		verbena_await_consumers(adapter);
	}
	verbena_stop(adapter);
	mutex_unlock(&adapter->lifecycle_lock);
}

/* Stops all DMA and leaves the rest, so that a reboot waits for no consumer. */
void verbena_silence(struct verbena_adapter *adapter)
{
	mutex_lock(&adapter->lifecycle_lock);
	adapter->wanted = false;
	verbena_fail(adapter, NULL);
	mutex_unlock(&adapter->lifecycle_lock);
}

void verbena_health_init(struct verbena_adapter *adapter)
{
	adapter->dead = true;
	mutex_init(&adapter->lifecycle_lock);
	mutex_init(&adapter->fail_lock);
	INIT_DELAYED_WORK(&adapter->health_work, verbena_health_work);
	INIT_DELAYED_WORK(&adapter->suspect_work, verbena_suspect_work);
	INIT_DELAYED_WORK(&adapter->recovery_work, verbena_recovery_work);
}
