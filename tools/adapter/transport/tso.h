/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* TCP segmentation offload: the headers of the frames that one large send is cut into. */
#ifndef VERBENA_TRANSPORT_TSO_H
#define VERBENA_TRANSPORT_TSO_H

#include <rdma/verbena_hw.h>

#include "base/util.h"

/* Whether @wqe's offsets and sizes fit a send of @length bytes, in frames up to @max_frame. */
bool tso_is_sound(const struct verbena_send_wqe *wqe, u64 length, u32 max_frame);
/*
 * @frame has the send's own headers, and @size of its @total bytes of payload, from
 * @offset on. Makes the headers say so, and leaves TCP's sum to be filled in.
 */
void tso_fix_headers(const struct verbena_send_wqe *wqe, u8 *frame, u32 offset, u32 size,
		     u32 total);

#endif
