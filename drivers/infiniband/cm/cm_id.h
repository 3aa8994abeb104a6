/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Operations on an rdma_cm ID that know nothing of endpoints or listeners. */
#ifndef VERBENA_CM_ID_H
#define VERBENA_CM_ID_H

#include <rdma/rdma_cm.h>

int verbena_cm_copy_addr(struct sockaddr_storage *to, const struct sockaddr *from);
int verbena_cm_resolve_ib_path(struct rdma_cm_id *id, unsigned int timeout_ms);
void verbena_cm_destroy_id(struct rdma_cm_id *id);

#endif /* VERBENA_CM_ID_H */
