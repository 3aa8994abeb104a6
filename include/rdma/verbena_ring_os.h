/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the ring code needs from its surroundings, in the kernel and in user space. */
#ifndef RDMA_VERBENA_RING_OS_H
#define RDMA_VERBENA_RING_OS_H

#include <linux/types.h>
#include <asm/byteorder.h>

#ifdef __KERNEL__

#include <linux/errno.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/string.h>
#include <asm/barrier.h>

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

#define verbena_table_alloc(n, size)	kvcalloc(n, size, GFP_KERNEL)
#define verbena_table_free(table)	kvfree(table)

#else

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/cdefs.h>
#include <sys/single_threaded.h>

#ifndef __force
#define __force
#endif

struct verbena_lock {
	bool held;
	bool elided;		/* the application promised to use one thread at a time */
};

static inline void verbena_lock_init(struct verbena_lock *lock)
{
	*lock = (struct verbena_lock){};
}

static inline void verbena_lock(struct verbena_lock *lock)
{
	/* Marked even so, because the holder may go on to start a thread. */
	if (__libc_single_threaded || lock->elided) {
		lock->held = true;
		return;
	}
	while (__atomic_exchange_n(&lock->held, true, __ATOMIC_ACQUIRE))
		while (__atomic_load_n(&lock->held, __ATOMIC_RELAXED))
			;
}

static inline void verbena_unlock(struct verbena_lock *lock)
{
	__atomic_store_n(&lock->held, false, __ATOMIC_RELEASE);
}

#define verbena_acquire(p)		__atomic_load_n(p, __ATOMIC_ACQUIRE)
#define verbena_release(p, value)	__atomic_store_n(p, value, __ATOMIC_RELEASE)
#define verbena_portable_fence()	__atomic_thread_fence(__ATOMIC_SEQ_CST)

#define verbena_table_alloc(n, size)	calloc(n, size)
#define verbena_table_free(table)	free(table)

#endif

#define verbena_likely(condition)	__builtin_expect(!!(condition), 1)
#define verbena_unlikely(condition)	__builtin_expect(!!(condition), 0)

/*
 * Orders earlier stores before later loads. On x86 the usual barriers are locked
 * instructions, which QEMU's emulation of one vCPU does not make barriers against
 * host threads; wake-ups are then lost.
 */
static inline void verbena_fence(void)
{
#ifdef __x86_64__
	__asm__ __volatile__("mfence" : : : "memory");
#else
	verbena_portable_fence();
#endif
}

/* Reads a word that the adapter writes, before anything that follows. */
static inline __u32 verbena_load(const __le32 *word)
{
	return __le32_to_cpu((__force __le32)verbena_acquire((__force const __u32 *)word));
}

/* Writes a word that the adapter reads, after everything that went before. */
static inline void verbena_store(__le32 *word, __u32 value)
{
	verbena_release((__force __u32 *)word, (__force __u32)__cpu_to_le32(value));
}

#endif /* RDMA_VERBENA_RING_OS_H */
