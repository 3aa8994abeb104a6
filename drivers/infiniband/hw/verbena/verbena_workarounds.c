// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Workarounds for races and quirks in ib_core and its consumers. None of this is part of the
 * driver's design. Each section names the fault and the kernels that have it, and can be
 * deleted, with its calls, once those are fixed.
 */

#include <linux/cred.h>

#include "verbena_workarounds.h"

/* How long to wait for the next initiator to disconnect, and for the last PD to be freed. */
#define VERBENA_INITIATOR_TIMEOUT	(3 * HZ / 2)
#define VERBENA_PD_TIMEOUT		(30 * HZ)
/* Longer than the 60 s for which nvme-rdma waits for the answer to its Connect command. */
#define VERBENA_NVME_TIMEOUT		(90 * HZ)

void verbena_workarounds_init(struct verbena_dev *dev)
{
	init_waitqueue_head(&dev->consumers.wait);
}

/*
 * 1. A reset must not look like an unplug.
 *
 * Fault: if nvme-rdma still holds a device when that is unregistered, it deletes the controller,
 * and the disk is gone for good. If it first sees its queues flushed, it releases the device
 * and reconnects later. So a reset waits for initiators to release the device.
 *
 * Fault: while nvme-rdma reconnects, it holds the device but sees no flush, and its controller
 * points to freed memory, which its remove callback would read. So a reset waits until that
 * attempt has failed, and lets no other begin.
 *
 * Kernels: all, up to 7.3 at least.
 */

static bool verbena_pd_is_nvme(const struct verbena_pd *pd)
{
	return pd->ibpd.res.kern_name && !strcmp(pd->ibpd.res.kern_name, "nvme_rdma");
}

/* Only targets use the RDMA READ/WRITE API. They do not reconnect, so nothing waits for them. */
static bool verbena_qp_is_initiator(const struct verbena_qp *qp)
{
	return qp->type == VERBENA_QP_RC && !qp->cap.max_rdma_ctxs;
}

static void verbena_initiator_done(struct verbena_consumers *consumers)
{
	atomic_dec(&consumers->initiators);
	wake_up(&consumers->wait);
}

/* For a kernel QP. Its PD counts too, because an initiator frees that last of all. */
void verbena_track_qp(struct verbena_qp *qp)
{
	struct verbena_consumers *consumers = &to_vdev(qp->ibqp.device)->consumers;

	if (!verbena_qp_is_initiator(qp))
		return;

	atomic_inc(&consumers->initiators);
	if (!xchg(&to_vpd(qp->ibqp.pd)->has_initiator, 1))
		atomic_inc(&consumers->initiators);
}

void verbena_untrack_qp(struct verbena_qp *qp)
{
	if (verbena_qp_is_initiator(qp))
		verbena_initiator_done(&to_vdev(qp->ibqp.device)->consumers);
}

/* The adapter is dead. Waits for as long as initiators keep destroying their objects. */
void verbena_await_initiators(struct verbena_adapter *adapter)
{
	struct verbena_consumers *consumers;
	int left;

	if (!adapter->started)
		return;

	/* Deliver the fatal event while there are clients to hear it. */
	flush_work(&adapter->event_work);
	flush_workqueue(ib_wq);

	consumers = &adapter->dev->consumers;
	do {
		left = atomic_read(&consumers->initiators);
	} while (left && wait_event_timeout(consumers->wait,
					    atomic_read(&consumers->initiators) < left,
					    VERBENA_INITIATOR_TIMEOUT));

	if (!wait_event_timeout(consumers->wait, !atomic_read(&consumers->nvme_pds),
				VERBENA_NVME_TIMEOUT))
		dev_err(adapter->bus_dev, "nvme-rdma has not released the device\n");
}

/*
 * 2. A consumer can outlive ib_unregister_device().
 *
 * Fault: nvme-rdma takes a device off its list and only then frees its PD. Its remove callback
 * does not wait for a device that is not on the list, so ib_dealloc_pd() can run on a freed
 * ib_device. So the device is kept until the kernel's last PD is gone.
 *
 * Kernels: all, up to 7.3 at least.
 */

/* With preemption and no Tasks RCU, synchronize_rcu_tasks() is only synchronize_rcu(). */
static_assert(!IS_ENABLED(CONFIG_PREEMPTION) || IS_ENABLED(CONFIG_TASKS_RCU),
	      "a preemptible kernel needs CONFIG_TASKS_RCU, which CONFIG_BPF_SYSCALL selects");

/* For a kernel PD. The core itself waits for those of processes. */
int verbena_track_pd(struct verbena_pd *pd)
{
	struct verbena_dev *dev = to_vdev(pd->ibpd.device);

	if (verbena_pd_is_nvme(pd)) {
		atomic_inc(&dev->consumers.nvme_pds);
		/* Pairs with verbena_fail(): either the reset sees this PD, or this sees it. */
		smp_mb__after_atomic();
		if (verbena_has_died(dev->adapter)) {
			atomic_dec(&dev->consumers.nvme_pds);
			wake_up(&dev->consumers.wait);
			return -EIO;
		}
	}
	atomic_inc(&dev->consumers.pds);
	return 0;
}

void verbena_untrack_pd(struct verbena_pd *pd)
{
	struct verbena_consumers *consumers = &to_vdev(pd->ibpd.device)->consumers;

	if (pd->has_initiator)
		verbena_initiator_done(consumers);
	if (verbena_pd_is_nvme(pd))
		atomic_dec(&consumers->nvme_pds);

	if (current != READ_ONCE(consumers->remover))
		WRITE_ONCE(consumers->freed_elsewhere, true);
	/* Pairs with verbena_await_pds(): whoever sees the count fall also sees the flag. */
	smp_mb__before_atomic();
	atomic_dec(&consumers->pds);
	wake_up(&consumers->wait);
}

/* The caller is about to unregister the device. What it frees itself needs no waiting for. */
void verbena_note_remover(struct verbena_dev *dev)
{
	WRITE_ONCE(dev->consumers.remover, current);
}

void verbena_await_pds(struct verbena_dev *dev)
{
	struct verbena_consumers *consumers = &dev->consumers;

	if (!wait_event_timeout(consumers->wait, !atomic_read(&consumers->pds), VERBENA_PD_TIMEOUT))
		dev_err(dev->adapter->bus_dev, "a consumer has not freed its PD\n");

	/* Pairs with verbena_untrack_pd(). */
	smp_rmb();
	/*
	 * The task that freed the PD still has the rest of ib_dealloc_pd() to run, which uses
	 * the device and does not sleep. Tasks RCU waits until every task has slept.
	 */
	if (READ_ONCE(consumers->freed_elsewhere))
		synchronize_rcu_tasks();
}

/*
 * 3. ib_free_cq() does not always stop the CQ's poller.
 *
 * Fault: the softirq poller marks itself idle and then arms the CQ, so it can still be using
 * the CQ on another CPU after irq_poll_disable() has returned.
 *
 * Kernels: all, up to 7.3 at least.
 *
 * Fault: a completion event can queue the workqueue poller again after the core has cancelled
 * it, since the driver has not been told yet that the CQ is going.
 *
 * Kernels: those without the pre_destroy_cq operation, which the stable series got late.
 */

/* No more events come for the CQ. */
void verbena_await_cq_poller(struct ib_cq *ibcq)
{
	/* Only a CQ from ib_alloc_cq() has a poller. */
	if (!ibcq->wc)
		return;

	if (ibcq->poll_ctx == IB_POLL_SOFTIRQ)
		synchronize_rcu_expedited();
#ifndef HAVE_PRE_DESTROY_CQ
	else if (ibcq->poll_ctx != IB_POLL_DIRECT)
		cancel_work_sync(&ibcq->work);
#endif /* !HAVE_PRE_DESTROY_CQ */
}

/*
 * 4. iw_cm trusts the QP number that a process gives it.
 *
 * Fault: it does not ask whose QP that is, so one user could connect another's. And it finds the
 * QP with iw_get_qp() and takes its reference only afterwards, with iw_add_ref(), so the owner
 * could destroy the QP in between. So the first call checks the owner and takes the reference.
 *
 * Kernels: all, up to 7.3 at least.
 */

struct ib_qp *verbena_iw_get_qp(struct ib_device *ibdev, int qpn)
{
	struct verbena_obj *obj = verbena_obj_get(&to_adapter(ibdev)->qps, qpn);
	struct verbena_qp *qp;

	if (!obj)
		return verbena_refuse(ibdev, NULL, "connect or accept: there is no QP %d", qpn);

	qp = container_of(obj, struct verbena_qp, obj);
	if (uid_eq(qp->creator, current_euid()) || capable(CAP_NET_ADMIN))
		return &qp->ibqp;

	verbena_obj_put(obj);
	return verbena_refuse(ibdev, NULL, "connect or accept: QP %d is another user's", qpn);
}

/* Empty: iw_cm calls this only straight after verbena_iw_get_qp(). */
void verbena_iw_add_ref(struct ib_qp *ibqp)
{
}

/*
 * 5. ib_drain_sq() posts an operation that the QP may not have.
 *
 * Fault: it posts an RDMA WRITE to any type of QP, even UD, and waits for ever to see it
 * flushed. So a QP in ERR takes that request whatever its type.
 *
 * Kernels: all, up to 7.3 at least.
 */

bool verbena_is_drain_request(struct verbena_qp *qp, enum verbena_op op)
{
	return op == VERBENA_OP_WRITE &&
	       (verbena_load(&qp->sq.wq.ring.ctrl->state) == VERBENA_QPS_ERR ||
		verbena_is_dead(qp->sq.wq.dead));
}

/*
 * 6. Not every name that a device can have can be registered.
 *
 * Fault: renaming a device allows a '%', but ib_register_device() takes such a name for a
 * format string. So after a reset that device gets a default name.
 *
 * Kernels: all, up to 7.3 at least.
 */

const char *verbena_reusable_name(struct ib_device *ibdev)
{
	return strchr(ibdev->name, '%') ? VERBENA_NAME_PATTERN : ibdev->name;
}

/*
 * 7. ib_cm does not give up a connection request when the device dies.
 *
 * Fault: it takes a flushed MAD for one that it has cancelled itself, and tells nobody. Or, on
 * newer kernels, it repeats the MAD for over a minute. Meanwhile nvme-rdma waits for it, with no
 * time limit. So a dead adapter's MADs count as sent and lost, and their repeats are refused,
 * which ends the request with an error.
 *
 * Kernels: all, up to 7.3 at least.
 */

bool verbena_is_dead_gsi(const struct verbena_qp *qp)
{
	return qp->type == VERBENA_QP_GSI && verbena_has_died(to_adapter(qp->ibqp.device));
}
