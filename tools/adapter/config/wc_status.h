/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The completion statuses that Verbena gives, for fault rules, "verbena explain" and the manual. */
#ifndef VERBENA_CONFIG_WC_STATUS_H
#define VERBENA_CONFIG_WC_STATUS_H

struct wc_status {
	int number;		/* 0 ends the table */
	const char *name;	/* without IBV_WC_ */
	const char *printed;	/* by ibv_wc_status_str() */
	const char *cause;
	const char *check;
};

extern const struct wc_status wc_statuses[];

/* Returns @text without a leading IBV_WC_ or IB_WC_. */
const char *skip_wc_prefix(const char *text);

#endif
