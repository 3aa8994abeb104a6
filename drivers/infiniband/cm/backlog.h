/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A listener's count of the connection requests whose prepare callback has not returned. */
#ifndef VERBENA_CM_BACKLOG_H
#define VERBENA_CM_BACKLOG_H

#include <linux/spinlock.h>
#include <linux/wait.h>

struct verbena_backlog {
	spinlock_t lock;	/* protects @requests */
	unsigned int requests;
	unsigned int limit;
	wait_queue_head_t wait;
};

static inline void verbena_backlog_init(struct verbena_backlog *backlog, unsigned int limit)
{
	spin_lock_init(&backlog->lock);
	backlog->requests = 0;
	backlog->limit = limit;
	init_waitqueue_head(&backlog->wait);
}

/* Returns false if the backlog is full. */
static inline bool verbena_backlog_add(struct verbena_backlog *backlog)
{
	bool room;

	spin_lock_irq(&backlog->lock);
	room = backlog->requests < backlog->limit;
	if (room)
		backlog->requests++;
	spin_unlock_irq(&backlog->lock);
	return room;
}

/* The wake-up is inside the lock, because the waiter may free the backlog once it has that. */
static inline void verbena_backlog_remove(struct verbena_backlog *backlog)
{
	spin_lock_irq(&backlog->lock);
	if (!--backlog->requests)
		wake_up(&backlog->wait);
	spin_unlock_irq(&backlog->lock);
}

static inline void verbena_backlog_wait_empty(struct verbena_backlog *backlog)
{
	spin_lock_irq(&backlog->lock);
	wait_event_lock_irq(backlog->wait, !backlog->requests, backlog->lock);
	spin_unlock_irq(&backlog->lock);
}

#endif /* VERBENA_CM_BACKLOG_H */
