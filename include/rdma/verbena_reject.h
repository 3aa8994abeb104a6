/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One row of the reject tables. "verbena explain" uses it too, after <stdbool.h>. */
#ifndef VERBENA_REJECT_H
#define VERBENA_REJECT_H

#include <linux/types.h>

/**
 * struct verbena_reject_reason - what a reject reason means
 * @reason: the number in the event's status
 * @error: the negative errno that a consumer should return
 * @retry: whether the same request can succeed later
 * @name: the reason's short name
 * @cause: why it usually happens
 * @check: where to look
 */
struct verbena_reject_reason {
	int reason;
	int error;
	bool retry;
	const char *name;
	const char *cause;
	const char *check;
};

#endif /* VERBENA_REJECT_H */
