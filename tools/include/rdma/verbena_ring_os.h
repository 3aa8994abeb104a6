/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The locks, barriers and allocator that the ring code uses in user space. This directory
 * goes before include/ on the compiler's path, so that it hides the kernel's version.
 */
#ifndef RDMA_VERBENA_RING_OS_H
#define RDMA_VERBENA_RING_OS_H

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/cdefs.h>
#include <sys/single_threaded.h>
#include <asm/byteorder.h>
#include <linux/types.h>

#ifndef __maybe_unused
#define __maybe_unused	__attribute__((__unused__))
#endif

#ifndef __force
#define __force
#endif

/*
 * An inline spinlock. pthread_spin_lock() is a call into another page, and with it an empty
 * ibv_poll_cq() took 65 ns in an emulated guest instead of 33, and a post 110 instead of 75.
 */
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
	/* No atomic operation is needed, but the holder may yet start a thread: mark it held. */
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
#define VERBENA_ALWAYS_FENCE		false

#define verbena_table_alloc(n, size)	calloc(n, size)
#define verbena_table_free(table)	free(table)

#endif /* RDMA_VERBENA_RING_OS_H */
