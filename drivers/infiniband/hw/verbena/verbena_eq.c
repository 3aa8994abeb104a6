// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Event queues, and the interrupts that announce their entries. */

#include "verbena_mem.h"

#define VERBENA_EQ_ENTRIES	256

struct verbena_eq {
	struct verbena_adapter *adapter;
	struct verbena_ring_mem mem;
	spinlock_t lock;		/* protects @ring */
	struct verbena_ring ring;
	unsigned int vector;
	int cpu;			/* that processes it, or -1 for the interrupted one */
	struct work_struct work;
};

/* A work item is kept from running twice at once only within one workqueue, so this is it. */
static void verbena_eq_defer(struct verbena_eq *eq, int cpu)
{
	queue_work_on(cpu, system_bh_highpri_wq, &eq->work);
}

static void verbena_eq_process(struct verbena_eq *eq)
{
	unsigned int budget = VERBENA_EQ_ENTRIES;
	const struct verbena_eqe *eqe;
	unsigned long flags;
	u32 event, id;

	spin_lock_irqsave(&eq->lock, flags);
	do {
		while (budget && (eqe = verbena_ring_peek(&eq->ring))) {
			event = le32_to_cpu(READ_ONCE(eqe->event));
			id = le32_to_cpu(READ_ONCE(eqe->id));
			verbena_ring_consume(&eq->ring, 1);
			verbena_handle_event(eq->adapter, event, id);
			budget--;
		}
		/* An entry that came before the arming raises no interrupt: go round again. */
	} while (budget && verbena_ring_arm(&eq->ring, VERBENA_ARM_NEXT) && --budget);
	spin_unlock_irqrestore(&eq->lock, flags);

	if (!budget && READ_ONCE(eq->adapter->eqs_running))
		verbena_eq_defer(eq, WORK_CPU_UNBOUND);
}

static void verbena_eq_work(struct work_struct *work)
{
	/* Handlers raise softirqs. Where this runs in a thread, only the enabling runs them. */
	local_bh_disable();
	verbena_eq_process(container_of(work, struct verbena_eq, work));
	local_bh_enable();
}

void verbena_interrupt(struct verbena_adapter *adapter, unsigned int vector)
{
	bool found = false;
	unsigned int i;

	for (i = 0; i < adapter->num_eqs; i++) {
		struct verbena_eq *eq = &adapter->eqs[i];

		if (READ_ONCE(eq->vector) != vector)
			continue;
		/*
		 * No lock is needed. If the index is stale, another CPU is processing the
		 * queue, and that CPU checks for entries again after it has armed it.
		 */
		if (!verbena_ring_peek_at(&eq->ring, data_race(eq->ring.index)))
			continue;

		found = true;
		if (eq->cpu >= 0 && eq->cpu != raw_smp_processor_id() && cpu_online(eq->cpu))
			verbena_eq_defer(eq, eq->cpu);
		else
			verbena_eq_process(eq);
	}

	/* The adapter announces a fatal error by raising vector 0 with no event. */
	if (!found && !vector)
		verbena_health_suspect(adapter);
}
EXPORT_SYMBOL_GPL(verbena_interrupt);

unsigned int verbena_comp_vector_cpu(struct verbena_adapter *adapter, unsigned int comp_vector)
{
	return cpumask_local_spread(comp_vector, dev_to_node(adapter->bus_dev));
}

static void verbena_eqs_free(struct verbena_adapter *adapter)
{
	while (adapter->num_eqs) {
		struct verbena_eq *eq = &adapter->eqs[--adapter->num_eqs];

		cancel_work_sync(&eq->work);
		verbena_ring_free(adapter, &eq->mem);
	}
	kfree(adapter->eqs);
	adapter->eqs = NULL;
}

static int verbena_eqs_alloc(struct verbena_adapter *adapter, unsigned int count)
{
	struct verbena_ring_shape shape = verbena_ring_shape(VERBENA_EQ_ENTRIES,
							     sizeof(struct verbena_eqe));
	int err;

	adapter->eqs = kcalloc(count, sizeof(*adapter->eqs), GFP_KERNEL);
	if (!adapter->eqs)
		return -ENOMEM;

	for (; adapter->num_eqs < count; adapter->num_eqs++) {
		struct verbena_eq *eq = &adapter->eqs[adapter->num_eqs];

		err = verbena_ring_alloc(adapter, &eq->mem, shape);
		if (err)
			goto err_free;

		eq->adapter = adapter;
		eq->cpu = -1;
		spin_lock_init(&eq->lock);
		INIT_WORK(&eq->work, verbena_eq_work);
		verbena_ring_init(&eq->ring, eq->mem.va, shape);
		verbena_ring_arm(&eq->ring, VERBENA_ARM_NEXT);
	}
	return 0;

err_free:
	verbena_eqs_free(adapter);
	return err;
}

/*
 * Queue 0 has vector 0, and the completion queues share out the other vectors. If there are
 * too few for one each, the interrupt hands each queue to its own CPU.
 */
static int verbena_eq_create(struct verbena_adapter *adapter, unsigned int id, unsigned int vectors)
{
	struct verbena_eq *eq = &adapter->eqs[id];
	struct verbena_cmd_eq cmd = { .ring = verbena_ring_describe(&eq->mem) };

	if (id && vectors > 1)
		WRITE_ONCE(eq->vector, 1 + (id - 1) % (vectors - 1));
	if (id && vectors < adapter->num_eqs)
		eq->cpu = verbena_comp_vector_cpu(adapter, id - 1);

	cmd.vector = cpu_to_le32(eq->vector);
	return verbena_cmd_set(adapter, VERBENA_CMD_CREATE_EQ, id, &cmd, sizeof(cmd));
}

int verbena_eqs_start(struct verbena_adapter *adapter)
{
	unsigned int count = min_t(unsigned int, num_online_cpus() + 1, VERBENA_MAX_EQS), id;
	int vectors, err;

	err = verbena_eqs_alloc(adapter, count);
	if (err)
		return err;

	vectors = adapter->bus->request_vectors(adapter, count);
	if (vectors < 0) {
		err = verbena_start_error(adapter, vectors, "cannot get an interrupt: %pe",
					  ERR_PTR(vectors));
		goto err_free_eqs;
	}

	for (id = 0; id < count; id++) {
		err = verbena_eq_create(adapter, id, vectors);
		if (err)
			goto err_fence;
		WRITE_ONCE(adapter->eqs_running, true);
	}
	return 0;

err_fence:
	/* No command destroys an event queue. Only a reset does. */
	verbena_fail(adapter, NULL);
	WRITE_ONCE(adapter->eqs_running, false);
	adapter->bus->free_vectors(adapter);
err_free_eqs:
	verbena_eqs_free(adapter);
	return err;
}

/* The caller has fenced the adapter. */
void verbena_eqs_stop(struct verbena_adapter *adapter)
{
	WRITE_ONCE(adapter->eqs_running, false);
	adapter->bus->free_vectors(adapter);
	verbena_eqs_free(adapter);
}
