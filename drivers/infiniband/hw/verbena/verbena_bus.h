/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The boundary between the driver and the bus on which it finds an adapter.
 *
 * A bus supplies registers, doorbells, interrupts and a way to stop DMA. Memory needs no
 * operation here: the driver and its consumers use the DMA API on @bus_dev of the adapter.
 */
#ifndef VERBENA_BUS_H
#define VERBENA_BUS_H

#include <linux/types.h>
#include <rdma/verbena_hw.h>

struct rdma_user_mmap_entry;
struct verbena_adapter;
struct vm_area_struct;

/* What a register reads as when the adapter does not answer. */
#define VERBENA_NO_ANSWER	U32_MAX

/**
 * struct verbena_bus_ops - what the driver needs from a bus
 * @read: Reads a register. This is slow, and no data path does it.
 * @write: Writes a register, after all earlier stores to memory.
 * @ring_doorbell: Makes the adapter read the queues of a kernel QP. It cannot sleep.
 * @mmap_doorbell: Gives a process the page with the doorbell of a context number.
 * @request_vectors: Starts calling verbena_interrupt(), for at most @wanted vectors.
 *	Returns how many it got, or a negative errno.
 * @free_vectors: Undoes @request_vectors. When it returns, no handler is running.
 * @enable_dma: Lets an adapter that has been fenced reach memory again.
 * @try_fence: Resets the adapter. Returns true only if it is certain that the adapter
 *	cannot touch memory any more. Otherwise the driver tries again.
 * @dma_has_stopped: Whether it is certain that the adapter has ended, failed or been fenced.
 *	It resets nothing, and may be called in memory reclaim.
 * @reads_can_time_out: A read that is answered late can cost the device, so the health
 *	check avoids reads.
 * @ring_user_doorbell: Rings for a process's QP, in place of @mmap_doorbell. It may sleep.
 * @flush_unmaps: Returns once the adapter cannot reach what has been unmapped for DMA.
 * @link_deleted: "rdma link delete" has unregistered the device. The bus must call
 *	verbena_remove(), but not from here.
 *
 * Only the bus of a soft device has the last three, and it has no @mmap_doorbell.
 */
struct verbena_bus_ops {
	u32 (*read)(struct verbena_adapter *adapter, enum verbena_reg reg);
	void (*write)(struct verbena_adapter *adapter, enum verbena_reg reg, u32 value);
	void (*ring_doorbell)(struct verbena_adapter *adapter, u32 qpn);
	int (*mmap_doorbell)(struct verbena_adapter *adapter, u32 context,
			     struct rdma_user_mmap_entry *entry, struct vm_area_struct *vma);
	int (*request_vectors)(struct verbena_adapter *adapter, unsigned int wanted);
	void (*free_vectors)(struct verbena_adapter *adapter);
	void (*enable_dma)(struct verbena_adapter *adapter);
	bool (*try_fence)(struct verbena_adapter *adapter);
	bool (*dma_has_stopped)(struct verbena_adapter *adapter);
	bool reads_can_time_out;
	int (*ring_user_doorbell)(struct verbena_adapter *adapter, u32 context, u32 qpn);
	void (*flush_unmaps)(struct verbena_adapter *adapter);
	void (*link_deleted)(struct verbena_adapter *adapter);
};

/* What ibv_query_device() reports of the hardware. */
struct verbena_bus_id {
	u32 vendor;
	u32 part;
	u32 revision;
};

/*
 * What a bus calls. It allocates the adapter zeroed, and sets @bus, @bus_dev and @bus_id.
 * For a soft device it also sets @ib_name and @netdev, which it keeps a reference to.
 */
int verbena_probe(struct verbena_adapter *adapter);
void verbena_remove(struct verbena_adapter *adapter);
void verbena_suspend(struct verbena_adapter *adapter);
void verbena_resume(struct verbena_adapter *adapter);
void verbena_retry_now(struct verbena_adapter *adapter);
void verbena_shutdown(struct verbena_adapter *adapter);
/* From a hard interrupt, or with bottom halves disabled. */
void verbena_interrupt(struct verbena_adapter *adapter, unsigned int vector);

/* verbena_pci.c */
int verbena_pci_register(void);
void verbena_pci_unregister(void);

#endif /* VERBENA_BUS_H */
