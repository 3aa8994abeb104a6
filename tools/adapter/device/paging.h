/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * On-demand paging. An extent of an on-demand region that has passed its key's checks still
 * cannot be copied: it must also pass pages_check(), or pages_resident(). That opens a section,
 * which holds off the driver's invalidations until the scheduler's round ends, so the copy cannot
 * lose a page halfway. <rdma/verbena_hw_paging.h> has the handshake.
 */
#ifndef VERBENA_DEVICE_PAGING_H
#define VERBENA_DEVICE_PAGING_H

#include "device/qp.h"

/*
 * Returns how many bytes at the start of an on-demand extent have their pages. Only those may be
 * copied. It raises no fault.
 */
u32 pages_resident(struct device *dev, struct extent *extent, bool write);

/* What a QP is about to do with some extents. */
struct page_use {
	enum page_user user;
	bool write;
	u32 length;		/* of the extents, or of as much of them as is used now */
	u32 ahead;		/* how much more it will probably use, past that */
};

enum reason pages_check_slow(struct qp *qp, struct extent *extents, struct page_use use);

/*
 * Returns REASON_PAGE_MISSING after asking the driver for a page: qp_ops.resume() follows, and
 * until then qp_awaits_page() is true. If the driver found no page, the next try gives
 * REASON_PAGE_UNMAPPED.
 */
static __always_inline enum reason pages_check(struct qp *qp, struct extent *extents,
					       struct page_use use)
{
	return likely(!qp->dev->paging.regions) ? REASON_NONE : pages_check_slow(qp, extents, use);
}

static inline bool qp_awaits_page(const struct qp *qp, enum page_user user)
{
	return unlikely(qp->page_waits & BIT(user));
}

/* Whether any of the first @length bytes of @extents are in an on-demand region. */
bool extents_are_on_demand(const struct extent *extents, u32 length);

/* The scheduler calls this when no cursor is left, if dev->paging.in_section is set. */
void paging_end_section(struct device *dev);

void page_faults_init(struct qp *qp);
void page_faults_cancel(struct qp *qp);
enum verbena_cmd_status faults_fetch_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status fault_resolve_cmd(struct device *dev, struct verbena_cmd *cmd);

#endif
