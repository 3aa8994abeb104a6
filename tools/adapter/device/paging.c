// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "device/paging.h"

/* Returns false if the count is not mapped for DMA. */
static bool publish_section(struct device *dev, u32 count)
{
	__le32 *word = dma_translate_whole(&dev->bus.dma, dev->cmd_ring + VERBENA_SECTION_OFFSET,
					   sizeof(*word), true);

	if (word)
		__atomic_store_n(word, htole32(count), __ATOMIC_RELEASE);
	return word;
}

static bool begin_section(struct device *dev)
{
	struct paging *paging = &dev->paging;

	if (likely(paging->in_section))
		return true;
	if (!dev->running)
		return false;
	if (!publish_section(dev, 2 * paging->sections + 1)) {
		device_fail(dev, "the count of sections is not mapped for DMA");
		return false;
	}
	paging->in_section = true;
	/* Either the checks that follow see an entry cleared, or the driver sees this section. */
	full_fence();
	return true;
}

void paging_end_section(struct device *dev)
{
	/* A bulk copy's stores bypass the cache, and a release store does not order those. */
	copy_fence(COPY_UNCACHED);
	dev->paging.in_section = false;
	publish_section(dev, 2 * ++dev->paging.sections);
}

static const struct mr *region_of(const struct extent *extent)
{
	return container_of(extent->buf, struct mr, buf);
}

u32 pages_resident(struct device *dev, struct extent *extent, bool write)
{
	const struct buffer *resident = &region_of(extent)->resident;

	if (!begin_section(dev))
		return 0;
	extent->buf = resident;
	return buffer_resident(&dev->bus.dma, resident, extent->offset, extent->length, write);
}

static enum reason raise_fault(struct qp *qp, struct page_use use, const struct mr *mr, u64 offset,
			       u64 length)
{
	struct page_fault *fault = &qp->page_faults[use.user];
	struct device *dev = qp->dev;

	if (fault->failed && fault->key == mr->key && fault->offset == offset) {
		fault->failed = false;
		return REASON_PAGE_UNMAPPED;
	}

	*fault = (struct page_fault){
		.offset = offset,
		.length = min_t(u64, min(length, mr->length - offset), UINT32_MAX),
		.key = mr->key,
		.qpn = qp_number(qp),
		.serial = ++dev->paging.faults,
		.write = use.write,
	};
	list_add_tail(&fault->node, &dev->paging.unfetched);
	qp->page_waits |= BIT(use.user);
	dev->stats.counters[VERBENA_CNT_PAGE_FAULTS]++;
	device_raise(dev, VERBENA_EV_PAGE_FAULT);
	return REASON_PAGE_MISSING;
}

__attribute__((flatten, noinline)) enum reason pages_check_slow(struct qp *qp,
								struct extent *extents,
								struct page_use use)
{
	struct page_fault *fault = &qp->page_faults[use.user];

	for (struct extent *extent = extents; use.length; use.length -= extent++->length) {
		const struct mr *mr;
		u32 resident;

		extent->length = min(extent->length, use.length);
		if (!extent->buf->paging)
			continue;
		if (qp_awaits_page(qp, use.user))
			return REASON_PAGE_MISSING;

		mr = region_of(extent);
		resident = pages_resident(qp->dev, extent, use.write);
		if (resident < extent->length)
			return raise_fault(qp, use, mr, extent->offset + resident,
					   (u64)extent->length - resident + use.ahead);
		/* The process has mapped the page since the driver looked for it. */
		if (unlikely(fault->failed) && fault->key == mr->key &&
		    fault->offset - extent->offset < resident)
			fault->failed = false;
	}
	return REASON_NONE;
}

bool extents_are_on_demand(const struct extent *extents, u32 length)
{
	for (; length; length -= min(extents->length, length), extents++)
		if (extents->buf->paging)
			return true;
	return false;
}

void page_faults_init(struct qp *qp)
{
	for (enum page_user user = 0; user < PAGE_USERS; user++)
		list_init(&qp->page_faults[user].node);
}

void page_faults_cancel(struct qp *qp)
{
	for (enum page_user user = 0; user < PAGE_USERS; user++) {
		list_del(&qp->page_faults[user].node);
		qp->page_faults[user].failed = false;
	}
	qp->page_waits = 0;
}

enum verbena_cmd_status faults_fetch_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct verbena_cmd_faults answer = {};
	struct page_fault *fault;
	u32 count = 0;

	while (count < VERBENA_FAULTS_PER_CMD &&
	       (fault = list_first(&dev->paging.unfetched, struct page_fault, node))) {
		list_del(&fault->node);
		answer.faults[count++] = (struct verbena_page_fault){
			.offset = htole64(fault->offset),
			.length = htole32(fault->length),
			.key = htole32(fault->key),
			.qpn = htole32(fault->qpn),
			.serial = htole32(fault->serial),
			.write = fault->write,
		};
	}
	answer.count = htole32(count);
	memcpy(cmd->body, &answer, sizeof(answer));
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status fault_resolve_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct verbena_page_fault answer;
	struct qp *qp;

	memcpy(&answer, cmd->body, sizeof(answer));
	qp = qp_find(dev, le32toh(answer.qpn));
	for (enum page_user user = 0; qp && user < PAGE_USERS; user++) {
		struct page_fault *fault = &qp->page_faults[user];

		if (!qp_awaits_page(qp, user) || fault->serial != le32toh(answer.serial))
			continue;
		list_del(&fault->node);
		fault->failed = answer.failed;
		qp->page_waits &= ~BIT(user);
		dev->qp_ops->resume(qp, user);
		break;
	}
	return VERBENA_CMD_OK;
}
