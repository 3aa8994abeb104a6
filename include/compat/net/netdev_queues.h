/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Found only if the kernel has no such header. */
#ifndef VERBENA_COMPAT_NETDEV_QUEUES_H
#define VERBENA_COMPAT_NETDEV_QUEUES_H

#include <linux/netdevice.h>

/* 1 if the queue has room, 0 if it was stopped, and -1 if room came while it was stopped. */
#define netif_txq_maybe_stop(txq, get_room, stop_below, wake_from) ({			\
	int result_ = 1;								\
											\
	if ((get_room) < (stop_below)) {						\
		netif_tx_stop_queue(txq);						\
		/* The completion path frees entries, fences and tests for a stop. */	\
		smp_mb__after_atomic();							\
		result_ = (get_room) < (wake_from) ? 0 : -1;				\
		if (result_)								\
			netif_tx_start_queue(txq);					\
	}										\
	result_;									\
})

#endif
