// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Starting, stopping and restarting the adapter.
 *
 * After verbena_fail() has fenced the adapter, the recovery work here replaces the
 * ib_device with a new one. The netdev stays.
 */

#include "verbena_odp.h"
#include "verbena_workarounds.h"

/* The delay between tries at a restart doubles from the first of these to the second. */
#define VERBENA_MIN_RESTART_DELAY	(HZ / 8)
#define VERBENA_MAX_RESTART_DELAY	(2 * HZ)

/* Logs why a start failed, unless the try before failed for the same reason. Returns @err. */
int verbena_start_error(struct verbena_adapter *adapter, int err, const char *fmt, ...)
{
	char text[sizeof(adapter->start_error)];
	va_list args;

	lockdep_assert_held(&adapter->lifecycle_lock);

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);

	if (strcmp(text, adapter->start_error))
		dev_err(adapter->bus_dev, "%s\n", text);
	strscpy(adapter->start_error, text);
	return err;
}

static int verbena_check_abi(struct verbena_adapter *adapter)
{
	u32 magic = verbena_read_reg(adapter, VERBENA_REG_MAGIC);
	u32 version;

	if (magic == VERBENA_NO_ANSWER)
		return verbena_start_error(adapter, -ENODEV,
					   "adapter is gone: run `verbena serve`, then unplug and plug the device");
	if (magic != VERBENA_MAGIC)
		return verbena_start_error(adapter, -ENODEV, "not a Verbena adapter: magic %#x",
					   magic);

	version = verbena_read_reg(adapter, VERBENA_REG_VERSION);
	if (version != VERBENA_HW_VERSION)
		return verbena_start_error(adapter, -ENODEV,
					   "adapter has device ABI %u and this driver %u: upgrade the %s",
					   version, VERBENA_HW_VERSION,
					   version > VERBENA_HW_VERSION ? "guest's driver" :
									  "host's verbena");

	adapter->features = verbena_read_reg(adapter, VERBENA_REG_FEATURES);
	return 0;
}

static int verbena_read_caps(struct verbena_adapter *adapter)
{
	struct verbena_cmd_device caps;
	int err;

	err = verbena_cmd_query(adapter, VERBENA_CMD_QUERY_DEVICE, 0, &caps, sizeof(caps));
	if (err == -EIO)
		return verbena_start_error(adapter, err,
					   "adapter answers no command: guest RAM must have share=on (see `verbena attach-args`)");
	if (err)
		return err;

	if (caps.transport > VERBENA_TRANSPORT_IB ||
	    (adapter->netdev && caps.transport != adapter->caps.transport))
		return verbena_start_error(adapter, -ENODEV, "adapter has unexpected transport %u",
					   caps.transport);

	adapter->caps = caps;
	if (verbena_limits_init(adapter))
		return verbena_start_error(adapter, -ENODEV, "adapter reports impossible limits");

	BUILD_BUG_ON(sizeof(adapter->limits.queues) > sizeof(adapter->status->limits));
	memcpy(adapter->status->limits, &adapter->limits.queues, sizeof(adapter->limits.queues));
	adapter->status->transport = caps.transport;
	if (verbena_is_strict(adapter)) {
		adapter->status->strict = 1;
		adapter->status->seed = verbena_read_reg(adapter, VERBENA_REG_STRICT_SEED);
	}
	if (verbena_is_soft(adapter))
		adapter->status->flags = VERBENA_IB_DOORBELL_CALL;
	return 0;
}

/* Makes the adapter take commands. */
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
	adapter->bus->enable_dma(adapter);
	verbena_cmdq_enable(adapter);
	verbena_health_start(adapter, status);
	return 0;
}

/* The caller has fenced the adapter, and no interrupt can come. */
static void verbena_disable(struct verbena_adapter *adapter)
{
	verbena_health_stop(adapter);
	verbena_paging_drain(adapter);
	flush_work(&adapter->event_work);
	/* A process that has the page mapped holds a reference of its own. */
	free_page((unsigned long)adapter->status);
	adapter->status = NULL;
}

static int verbena_start(struct verbena_adapter *adapter)
{
	int err;

	lockdep_assert_held(&adapter->lifecycle_lock);

	err = verbena_enable(adapter);
	if (err)
		return err;

	err = verbena_read_caps(adapter);
	if (err)
		goto err_disable;

	err = verbena_eqs_start(adapter);
	if (err)
		goto err_disable;

	err = verbena_netdev_attach(adapter);
	if (err)
		goto err_stop_eqs;

	err = verbena_register(adapter);
	if (err)
		goto err_detach;

	adapter->started = true;
	adapter->restart_delay = 0;
	adapter->start_error[0] = '\0';
	return 0;

err_detach:
	verbena_netdev_detach(adapter);
err_stop_eqs:
	verbena_fail(adapter, NULL);
	verbena_eqs_stop(adapter);
err_disable:
	verbena_fail(adapter, NULL);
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
	verbena_fail(adapter, NULL);
	verbena_eqs_stop(adapter);
	verbena_disable(adapter);
	adapter->started = false;
}

/*
 * Starts the adapter, or arranges another try. There is no last try: the cause may be a fault
 * rule, a shortage of memory or a stopped adapter, and any of them can end at any time.
 */
static int verbena_restart(struct verbena_adapter *adapter)
{
	int err = verbena_start(adapter);

	if (!err)
		return 0;

	if (!adapter->restart_delay)
		dev_err(adapter->bus_dev, "cannot restart yet: %pe; will keep trying\n",
			ERR_PTR(err));
	adapter->restart_delay = clamp_t(unsigned long, 2 * adapter->restart_delay,
					 VERBENA_MIN_RESTART_DELAY, VERBENA_MAX_RESTART_DELAY);
	mod_delayed_work(adapter->wq, &adapter->recovery_work, adapter->restart_delay);
	return err;
}

static void verbena_recovery_work(struct work_struct *work)
{
	struct verbena_adapter *adapter = container_of(work, typeof(*adapter), recovery_work.work);

	mutex_lock(&adapter->lifecycle_lock);
	if (!adapter->wanted || !verbena_has_died(adapter))
		goto out_unlock;

	verbena_await_initiators(adapter);
	verbena_stop(adapter);
	if (!verbena_restart(adapter))
		dev_info(adapter->bus_dev, "recovered as %s\n", dev_name(&adapter->dev->ibdev.dev));
out_unlock:
	mutex_unlock(&adapter->lifecycle_lock);
}

/* The first start. If it fails, the probe does. */
int verbena_bring_up(struct verbena_adapter *adapter)
{
	int err;

	mutex_lock(&adapter->lifecycle_lock);
	err = verbena_start(adapter);
	adapter->wanted = !err;
	mutex_unlock(&adapter->lifecycle_lock);
	return err;
}

/* The device is going for good. It works to the end, so that consumers can disconnect. */
void verbena_take_down(struct verbena_adapter *adapter)
{
	mutex_lock(&adapter->lifecycle_lock);
	adapter->wanted = false;
	/* If the adapter has gone already, no consumer should wait for it. */
	verbena_health_check(adapter);
	verbena_stop(adapter);
	mutex_unlock(&adapter->lifecycle_lock);
}

/* For a suspend or a bus reset. Consumers see a failure, from which they can reconnect. */
void verbena_suspend(struct verbena_adapter *adapter)
{
	mutex_lock(&adapter->lifecycle_lock);
	adapter->wanted = false;
	verbena_fail(adapter, NULL);
	verbena_await_initiators(adapter);
	verbena_stop(adapter);
	mutex_unlock(&adapter->lifecycle_lock);
}
EXPORT_SYMBOL_GPL(verbena_suspend);

void verbena_resume(struct verbena_adapter *adapter)
{
	mutex_lock(&adapter->lifecycle_lock);
	adapter->wanted = true;
	if (!adapter->started)
		verbena_restart(adapter);
	mutex_unlock(&adapter->lifecycle_lock);
}
EXPORT_SYMBOL_GPL(verbena_resume);

/* The bus knows that the adapter is back, so a recovery need not wait for its next try. */
void verbena_retry_now(struct verbena_adapter *adapter)
{
	mod_delayed_work(adapter->wq, &adapter->recovery_work, 0);
}
EXPORT_SYMBOL_GPL(verbena_retry_now);

/*
 * Stops all DMA, because after a kexec the memory belongs to another kernel. It tears nothing
 * down, so that a reboot waits for no consumer.
 */
void verbena_shutdown(struct verbena_adapter *adapter)
{
	mutex_lock(&adapter->lifecycle_lock);
	adapter->wanted = false;
	verbena_fail(adapter, NULL);
	mutex_unlock(&adapter->lifecycle_lock);
}

void verbena_lifecycle_init(struct verbena_adapter *adapter)
{
	mutex_init(&adapter->lifecycle_lock);
	INIT_DELAYED_WORK(&adapter->recovery_work, verbena_recovery_work);
}
