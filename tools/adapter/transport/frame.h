/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Ethernet frames to and from raw QPs, of which the guest's netdev is one. */
#ifndef VERBENA_TRANSPORT_FRAME_H
#define VERBENA_TRANSPORT_FRAME_H

#include "transport/flow.h"

/* Sends the payload of @seg as one frame or several, and returns as flow_transmit() does. */
bool frame_transmit(struct flow *flow, const struct verbena_send_wqe *wqe, struct segment *seg,
		    int *budget);

#endif
