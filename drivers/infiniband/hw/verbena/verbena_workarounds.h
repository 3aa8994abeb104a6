/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Calls that exist only because of faults elsewhere in the kernel. The .c file gives each one. */
#ifndef VERBENA_WORKAROUNDS_H
#define VERBENA_WORKAROUNDS_H

#include "verbena_verbs.h"

void verbena_workarounds_init(struct verbena_dev *dev);

void verbena_track_qp(struct verbena_qp *qp);
void verbena_untrack_qp(struct verbena_qp *qp);
void verbena_await_initiators(struct verbena_adapter *adapter);

int verbena_track_pd(struct verbena_pd *pd);
void verbena_untrack_pd(struct verbena_pd *pd);
void verbena_note_remover(struct verbena_dev *dev);
void verbena_await_pds(struct verbena_dev *dev);

void verbena_await_cq_poller(struct ib_cq *ibcq);

struct ib_qp *verbena_iw_get_qp(struct ib_device *ibdev, int qpn);
void verbena_iw_add_ref(struct ib_qp *ibqp);

bool verbena_is_drain_request(struct verbena_qp *qp, enum verbena_op op);

const char *verbena_reusable_name(struct ib_device *ibdev);

bool verbena_is_dead_gsi(const struct verbena_qp *qp);

#endif /* VERBENA_WORKAROUNDS_H */
