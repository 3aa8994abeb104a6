// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Interrupts and event queues. */

#include <linux/interrupt.h>

#include "verbena_mem.h"

#define VERBENA_EQ_ENTRIES	256

struct verbena_eq {
	struct verbena_adapter *adapter;
	struct verbena_ring_mem mem;
	spinlock_t lock;		/* protects @ring */
	struct verbena_ring ring;
	unsigned int vector;
	int cpu;			/* to hand the queue to, or -1 for the interrupt's own */
	struct work_struct work;
};

struct verbena_vector {
	struct verbena_adapter *adapter;
	unsigned int number;
	char name[32];
};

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
	} while (budget && verbena_ring_arm(&eq->ring, VERBENA_ARM_NEXT) && --budget);
	spin_unlock_irqrestore(&eq->lock, flags);

	if (!budget && READ_ONCE(eq->adapter->eqs_running))
		queue_work(system_bh_wq, &eq->work);
}

static void verbena_eq_work(struct work_struct *work)
{
	verbena_eq_process(container_of(work, struct verbena_eq, work));
}

static irqreturn_t verbena_interrupt(int irq, void *data)
{
	struct verbena_vector *vector = data;
	struct verbena_adapter *adapter = vector->adapter;
	bool found = false;
	unsigned int i;

	for (i = 0; i < adapter->num_eqs; i++) {
		struct verbena_eq *eq = &adapter->eqs[i];

		if (eq->vector != vector->number)
			continue;
		/* With no lock: a CPU that holds it looks again after it has armed. */
		if (!verbena_ring_peek_at(&eq->ring, data_race(eq->ring.index)))
			continue;

		found = true;
		if (eq->cpu >= 0 && eq->cpu != raw_smp_processor_id() && cpu_online(eq->cpu))
			queue_work_on(eq->cpu, system_bh_highpri_wq, &eq->work);
		else
			verbena_eq_process(eq);
	}

	/* That is how the adapter announces a fatal error. */
	if (!found && !vector->number)
		verbena_health_suspect(adapter);
	return IRQ_HANDLED;
}

static int verbena_eq_cpu(struct verbena_adapter *adapter, unsigned int comp_vector)
{
	return cpumask_local_spread(comp_vector, dev_to_node(&adapter->pdev->dev));
}

static int verbena_eq_alloc(struct verbena_adapter *adapter, unsigned int id, unsigned int vectors)
{
	struct verbena_ring_shape shape = verbena_ring_shape(VERBENA_EQ_ENTRIES,
							     sizeof(struct verbena_eqe));
	struct verbena_eq *eq = &adapter->eqs[id];
	int err;

	eq->adapter = adapter;
	spin_lock_init(&eq->lock);
	INIT_WORK(&eq->work, verbena_eq_work);
	eq->vector = id && vectors > 1 ? 1 + (id - 1) % (vectors - 1) : 0;
	eq->cpu = id && vectors < adapter->num_eqs ? verbena_eq_cpu(adapter, id - 1) : -1;

	err = verbena_ring_alloc(adapter, &eq->mem, shape);
	if (err)
		return err;

	verbena_ring_init(&eq->ring, eq->mem.va, eq->mem.shape);
	verbena_ring_arm(&eq->ring, VERBENA_ARM_NEXT);
	return 0;
}

static int verbena_eq_create(struct verbena_adapter *adapter, unsigned int id)
{
	struct verbena_cmd_eq cmd = {
		.ring = verbena_ring_describe(&adapter->eqs[id].mem),
		.vector = cpu_to_le32(adapter->eqs[id].vector),
	};

	return verbena_cmd_set(adapter, VERBENA_CMD_CREATE_EQ, id, &cmd, sizeof(cmd));
}

static int verbena_request_vector(struct verbena_adapter *adapter, unsigned int number)
{
	struct verbena_vector *vector = &adapter->vectors[number];
	int irq = pci_irq_vector(adapter->pdev, number);
	int err;

	vector->adapter = adapter;
	vector->number = number;
	snprintf(vector->name, sizeof(vector->name), "verbena-%u@%s", number,
		 pci_name(adapter->pdev));

	err = request_irq(irq, verbena_interrupt, 0, vector->name, vector);
	if (!err && number)
		irq_set_affinity_and_hint(irq, cpumask_of(verbena_eq_cpu(adapter, number - 1)));
	return err;
}

/* After a failure, the caller fences the adapter and calls verbena_eqs_stop(). */
int verbena_eqs_start(struct verbena_adapter *adapter)
{
	unsigned int eqs = min_t(unsigned int, num_online_cpus() + 1, VERBENA_MAX_EQS), i;
	int vectors, err = 0;

	vectors = pci_alloc_irq_vectors(adapter->pdev, 1, min_t(int, eqs, VERBENA_MAX_VECTORS),
					PCI_IRQ_MSIX | PCI_IRQ_MSI);
	if (vectors < 0) {
		dev_err(&adapter->pdev->dev, "cannot enable MSI or MSI-X: %pe\n", ERR_PTR(vectors));
		return vectors;
	}

	adapter->vectors = kcalloc(vectors, sizeof(*adapter->vectors), GFP_KERNEL);
	adapter->eqs = kcalloc(eqs, sizeof(*adapter->eqs), GFP_KERNEL);
	if (!adapter->vectors || !adapter->eqs)
		return -ENOMEM;

	adapter->num_eqs = eqs;
	for (i = 0; i < eqs && !err; i++)
		err = verbena_eq_alloc(adapter, i, vectors);
	if (err)
		return err;

	for (; adapter->num_vectors < vectors; adapter->num_vectors++) {
		err = verbena_request_vector(adapter, adapter->num_vectors);
		if (err)
			return err;
	}

	for (i = 0; i < eqs && !err; i++) {
		err = verbena_eq_create(adapter, i);
		WRITE_ONCE(adapter->eqs_running, !err);
	}
	return err;
}

/* The adapter has been fenced. Also undoes a start that failed or never happened. */
void verbena_eqs_stop(struct verbena_adapter *adapter)
{
	unsigned int i;

	WRITE_ONCE(adapter->eqs_running, false);

	for (i = 0; i < adapter->num_vectors; i++) {
		irq_update_affinity_hint(pci_irq_vector(adapter->pdev, i), NULL);
		free_irq(pci_irq_vector(adapter->pdev, i), &adapter->vectors[i]);
	}
	pci_free_irq_vectors(adapter->pdev);

	for (i = 0; i < adapter->num_eqs && adapter->eqs[i].adapter; i++) {
		cancel_work_sync(&adapter->eqs[i].work);
		verbena_ring_free(adapter, &adapter->eqs[i].mem);
	}

	kfree(adapter->eqs);
	kfree(adapter->vectors);
	adapter->eqs = NULL;
	adapter->vectors = NULL;
	adapter->num_eqs = 0;
	adapter->num_vectors = 0;
}
