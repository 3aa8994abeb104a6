// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Watching the adapter, and failing it.
 *
 * verbena_fail() fences the adapter, which means making sure that it has stopped all DMA,
 * and marks it dead. From that moment queues flush in software and memory may be freed.
 * verbena_lifecycle.c then restarts it.
 */

#include <linux/delay.h>
#include <linux/iopoll.h>

#include "verbena.h"

#define VERBENA_HEALTH_PERIOD		(HZ / 2)
/* An interrupt with no event may mean a fatal error, but is normal under load: check rarely. */
#define VERBENA_SUSPECT_DELAY		(HZ / 50)
#define VERBENA_FENCE_RETRY_MS		100
#define VERBENA_ECHO_POLL_US		2000
#define VERBENA_ECHO_TIMEOUT_US		100000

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

/*
 * QEMU gives the device up for good if a read takes 5 s, even when QEMU itself was stopped
 * for that time. A write has no timeout, so ask for an echo. Checks may overlap and need no
 * lock: whoever asked for it, a change of the word shows that the adapter is READY.
 */
static bool verbena_adapter_echoes(struct verbena_adapter *adapter)
{
	const __le32 *echo = (void *)adapter->cmdq.ring + VERBENA_ECHO_OFFSET;
	__le32 before = READ_ONCE(*echo), now;

	if (!adapter->bus->reads_can_time_out || !(adapter->features & VERBENA_FEATURE_ECHO))
		return false;

	adapter->bus->write(adapter, VERBENA_REG_ECHO, le32_to_cpu(before) + 1);
	return !read_poll_timeout(READ_ONCE, now, now != before, VERBENA_ECHO_POLL_US,
				  VERBENA_ECHO_TIMEOUT_US, false, *echo);
}

void verbena_health_check(struct verbena_adapter *adapter)
{
	u32 state;

	if (verbena_has_died(adapter) || verbena_adapter_echoes(adapter))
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
