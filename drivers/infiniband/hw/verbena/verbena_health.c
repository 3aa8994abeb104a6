// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Watching the adapter, and failing it.
 *
 * verbena_fail() fences the adapter, which means making sure that it has stopped all DMA,
 * and marks it dead. From that moment queues flush in software and memory may be freed.
 * verbena_lifecycle.c then restarts it.
 */

#include <linux/delay.h>

#include "verbena.h"

#define VERBENA_HEALTH_PERIOD		(HZ / 2)
/* An interrupt with no event may mean a fatal error, but is normal under load: check rarely. */
#define VERBENA_SUSPECT_DELAY		(HZ / 50)
#define VERBENA_FENCE_RETRY_MS		100

/*
 * Returns once the adapter cannot touch memory. A stalled adapter may wake and write at
 * any time, so there is no safe way to give up: only an answer, the loss of the
 * connection or an unplug ends the wait.
 */
void verbena_fence_off(struct verbena_adapter *adapter)
{
	while (!adapter->bus->try_fence(adapter)) {
		dev_warn_ratelimited(adapter->bus_dev,
				     "adapter is stalled; its memory stays reserved\n");
		msleep(VERBENA_FENCE_RETRY_MS);
	}
}

/* With @why, this is a fault: it is logged, and recovery follows. NULL is for a planned stop. */
void verbena_fail(struct verbena_adapter *adapter, const char *why)
{
	mutex_lock(&adapter->fail_lock);
	if (adapter->dead)
		goto out;

	if (why)
		dev_err(adapter->bus_dev, "%s; failing all queues\n", why);

	verbena_fence_off(adapter);
	WRITE_ONCE(adapter->status->dead, 1);
	WRITE_ONCE(adapter->dead, true);
	/*
	 * Pairs with the fence in posting and in arming. Either that CPU sees the flags, or
	 * the broadcast below finds its request and flushes it.
	 */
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

void verbena_health_check(struct verbena_adapter *adapter)
{
	u32 state;

	if (verbena_has_died(adapter))
		return;

	state = verbena_read_reg(adapter, VERBENA_REG_STATE);
	if (state == VERBENA_HW_READY)
		return;

	if (state == VERBENA_NO_ANSWER)
		verbena_fail(adapter, "adapter does not answer");
	else if (state == VERBENA_HW_FATAL)
		verbena_fail(adapter, "adapter reports a fatal error");
	else
		verbena_fail(adapter, "adapter lost its state");
}

static void verbena_health_work(struct work_struct *work)
{
	struct verbena_adapter *adapter = container_of(work, typeof(*adapter), health_work.work);

	verbena_health_check(adapter);
	queue_delayed_work(adapter->wq, &adapter->health_work, VERBENA_HEALTH_PERIOD);
}

static void verbena_suspect_work(struct work_struct *work)
{
	verbena_health_check(container_of(work, struct verbena_adapter, suspect_work.work));
}

void verbena_health_suspect(struct verbena_adapter *adapter)
{
	queue_delayed_work(adapter->wq, &adapter->suspect_work, VERBENA_SUSPECT_DELAY);
}

/* The adapter has just been enabled. @status is the page that tells processes of its death. */
void verbena_health_start(struct verbena_adapter *adapter, struct verbena_ib_status *status)
{
	mutex_lock(&adapter->fail_lock);
	adapter->status = status;
	WRITE_ONCE(adapter->dead, false);
	mutex_unlock(&adapter->fail_lock);
	queue_delayed_work(adapter->wq, &adapter->health_work, VERBENA_HEALTH_PERIOD);
}

void verbena_health_stop(struct verbena_adapter *adapter)
{
	cancel_delayed_work_sync(&adapter->health_work);
	cancel_delayed_work_sync(&adapter->suspect_work);
}

void verbena_health_init(struct verbena_adapter *adapter)
{
	adapter->dead = true;
	mutex_init(&adapter->fail_lock);
	INIT_DELAYED_WORK(&adapter->health_work, verbena_health_work);
	INIT_DELAYED_WORK(&adapter->suspect_work, verbena_suspect_work);
}
