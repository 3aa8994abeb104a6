/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A run of one-packet SENDs and WRITEs to a QP on the same adapter.
 *
 * Taken one by one, such messages spend most of their time on checks whose answers do not change
 * from one to the next. The shortcut makes those checks once for the run, and builds no segments.
 *
 * It knows only how to succeed. At anything else it stops, with that request untouched, and the
 * general path takes over and finds the error. The acknowledgement takes the general path too.
 */
#ifndef VERBENA_TRANSPORT_SHORTCUT_H
#define VERBENA_TRANSPORT_SHORTCUT_H

#include "transport/flow.h"

/*
 * For a flow that has sent all that it has begun, and may begin @first_entry. Sends as many of
 * the next requests as qualify, and returns whether there were any.
 */
bool shortcut_run(struct flow *flow, const void *first_entry, int *budget);

#endif
