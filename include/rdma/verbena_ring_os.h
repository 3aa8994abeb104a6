/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The locks, barriers and allocator that the ring code uses in the kernel. User space
 * has a header of the same name, in tools/include.
 */
#ifndef RDMA_VERBENA_RING_OS_H
#define RDMA_VERBENA_RING_OS_H

#include <linux/errno.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/string.h>
#include <linux/types.h>
#include <asm/barrier.h>
#include <asm/byteorder.h>

struct verbena_lock {
	spinlock_t lock;	/* taken with interrupts already off */
};

static inline void verbena_lock_init(struct verbena_lock *lock)
{
	spin_lock_init(&lock->lock);
}

static inline void verbena_lock(struct verbena_lock *lock) __acquires(&lock->lock)
{
	spin_lock(&lock->lock);
}

static inline void verbena_unlock(struct verbena_lock *lock) __releases(&lock->lock)
{
	spin_unlock(&lock->lock);
}

/* The other side is a host CPU, so even a uniprocessor guest needs these barriers. */
#define verbena_acquire(p)		virt_load_acquire(p)
#define verbena_release(p, value)	virt_store_release(p, value)	/* see verbena_store() */
#define verbena_portable_fence()	virt_mb()			/* see verbena_fence() */
/* The fence of a post also orders it before the driver's check for a dead adapter. */
#define VERBENA_ALWAYS_FENCE		true

#define verbena_table_alloc(n, size)	kvcalloc(n, size, GFP_KERNEL)
#define verbena_table_free(table)	kvfree(table)

#endif /* RDMA_VERBENA_RING_OS_H */
