/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the rest of the module needs from the reject code. */
#ifndef VERBENA_CM_REJECT_H
#define VERBENA_CM_REJECT_H

#include <rdma/verbena_cm.h>

enum verbena_cm_transport verbena_cm_transport(const struct rdma_cm_id *id);
void verbena_cm_data_set(struct verbena_cm_data *data, const void *bytes, u8 len);

/* Fills in a reject whose event, transport, reason and data are set. */
void verbena_reject_explain(struct verbena_reject *reject, enum verbena_cm_protocol protocol);

/* Returns the protocol's name if the private data is in its format, else NULL. */
const char *verbena_reject_read_data(struct verbena_reject *reject,
				     enum verbena_cm_protocol protocol);

#endif /* VERBENA_CM_REJECT_H */
