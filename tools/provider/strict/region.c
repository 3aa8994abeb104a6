// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The process's MRs: where their memory is, whether it still is there, and who uses them. */
#include <search.h>

#include "strict.h"

static int compare_lkeys(const void *a, const void *b)
{
	uint32_t left = ((const struct region *)a)->lkey, right = ((const struct region *)b)->lkey;

	if (left == right)
		return 0;
	return left < right ? -1 : 1;
}

static struct region *find_region(struct strict_context *strict, uint32_t lkey)
{
	struct region key = { .lkey = lkey }, **found;

	if (strict->last_region && strict->last_region->lkey == lkey)
		return strict->last_region;
	found = tfind(&key, &strict->regions, compare_lkeys);
	strict->last_region = found ? *found : NULL;
	return strict->last_region;
}

struct piece strict_resolve(struct strict_context *strict, uint32_t lkey, uint64_t addr,
			    uint32_t length)
{
	struct region *region = length ? find_region(strict, lkey) : NULL;
	uint8_t *start;

	if (!region || addr < region->iova || length > range_length(region->range) ||
	    addr - region->iova > range_length(region->range) - length)
		return (struct piece){};
	start = region->range.start + (addr - region->iova);
	return (struct piece){ region, { start, start + length } };
}

static enum memory_state ask_driver(struct strict_context *strict, struct piece piece)
{
	DECLARE_COMMAND_BUFFER(cmd, VERBENA_IB_OBJECT_STRICT, VERBENA_IB_METHOD_CHECK_MR, 4);
	int saved_errno = errno;
	uint32_t state;

	fill_attr_in_obj(cmd, VERBENA_IB_ATTR_CHECK_MR_HANDLE, piece.region->handle);
	fill_attr_in_uint64(cmd, VERBENA_IB_ATTR_CHECK_MR_OFFSET,
			    piece.range.start - piece.region->range.start);
	fill_attr_in_uint64(cmd, VERBENA_IB_ATTR_CHECK_MR_LENGTH, range_length(piece.range));
	fill_attr_out_ptr(cmd, VERBENA_IB_ATTR_CHECK_MR_STATE, &state);
	if (execute_ioctl(&strict->context->ibv.context, cmd))
		state = VERBENA_IB_PAGES_PROTECTED;
	errno = saved_errno;

	if (state == VERBENA_IB_PAGES_IN_PLACE)
		return MEMORY_USABLE;
	return state == VERBENA_IB_PAGES_GONE ? MEMORY_STALE : MEMORY_OFF_LIMITS;
}

enum memory_state strict_memory_state(struct strict_context *strict, struct piece piece)
{
	uint32_t remaps = verbena_acquire(&strict->context->status->remaps);
	struct region *region = piece.region;

	if (!region)
		return MEMORY_OFF_LIMITS;
	if (verbena_unlikely(region->remaps != remaps)) {
		region->remaps = remaps;
		region->intact = ask_driver(strict, (struct piece){ region, region->range }) ==
				 MEMORY_USABLE;
	}
	/* A program may unmap one part of a region, and go on using another. */
	return verbena_likely(region->intact) ? MEMORY_USABLE : ask_driver(strict, piece);
}

bool strict_check_memory(struct strict_context *strict, struct piece piece, struct strict_qp *qp,
			 const struct request_id *request)
{
	enum memory_state state = strict_memory_state(strict, piece);

	if (verbena_likely(state != MEMORY_STALE))
		return state == MEMORY_USABLE;
	strict_report(strict, &(struct finding){ VERBENA_RULE_STALE_MR, qp, request,
						 &piece.region->registered },
		      "The call registered lkey 0x%x. Since then, the pages of the %zu bytes at %p have changed.",
		      piece.region->lkey, range_length(piece.range), piece.range.start);
	return false;
}

/* Without memory for the record, the region is one of those whose use is not checked. */
static void add_region(struct strict_context *strict, const struct ibv_mr *mr, struct range range,
		       uint64_t iova, bool writable)
{
	struct region *region = malloc(sizeof(*region));

	if (!region)
		return;
	*region = (struct region){
		.lkey = mr->lkey,
		.handle = mr->handle,
		.iova = iova,
		.range = range,
		.writable = writable,
		/* So that the first use asks the driver, which may be unable to watch the pages. */
		.remaps = verbena_acquire(&strict->context->status->remaps) - 1,
	};
	stack_capture(&region->registered);
	strict_lock(strict);
	if (!tsearch(region, &strict->regions, compare_lkeys))
		free(region);
	strict_unlock(strict);
}

static struct ibv_mr *strict_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				    int access)
{
	struct ibv_mr *mr = verbena_mr_ops.reg_mr(pd, addr, length, iova, access);

	/* An on-demand region follows the process's mappings, and may have no pages at all. */
	if (mr && !(access & IBV_ACCESS_ON_DEMAND))
		add_region(strict_of(pd->context), mr, (struct range){ addr, addr + length },
			   access & IBV_ACCESS_ZERO_BASED ? 0 : iova,
			   access & IBV_ACCESS_LOCAL_WRITE);
	return mr;
}

/* The program is about to take the MR's memory away from the device. */
static void check_unused(struct strict_context *strict, uint32_t lkey)
{
	struct send_match user;
	struct region *region;
	struct strict_qp *qp;
	struct stack call;

	strict_lock(strict);
	if (strict_find_user(strict, lkey, &user)) {
		stack_capture(&call);
		strict_report(strict, &(struct finding){ VERBENA_RULE_MR_IN_USE, user.qp,
							 &strict_send_at(user.qp, user.index)->id,
							 &call },
			      "The request uses lkey 0x%x, and had not completed.", lkey);
	}

	/* Once the MR has gone, the driver cannot say whether its memory is safe to touch. */
	region = find_region(strict, lkey);
	if (region && region->receives)
		strict_share_receives(strict, region->range);
	list_for_each(&strict->sending, qp, sending_node)
		if (region)
			strict_unmark_sends(qp, region->range);
	strict_unlock(strict);
}

/* Returns the record, for the caller to free, or NULL if there was none. */
static struct region *take_region(struct strict_context *strict, uint32_t lkey)
{
	struct region *region;
	struct strict_rq *rq;
	struct stack call;

	strict_lock(strict);
	region = find_region(strict, lkey);
	if (region && region->receives) {
		stack_capture(&call);
		list_for_each(&strict->rqs, rq, node)
			if (region->receives)
				strict_rq_deregister(rq, region, &call);
	}
	if (region)
		tdelete(region, &strict->regions, compare_lkeys);
	strict->last_region = NULL;
	strict_unlock(strict);
	return region;
}

static int strict_dereg_mr(struct verbs_mr *mr)
{
	struct strict_context *strict = strict_of(mr->ibv_mr.context);
	uint32_t lkey = mr->ibv_mr.lkey;
	int err;

	check_unused(strict, lkey);
	err = verbena_mr_ops.dereg_mr(mr);
	if (!err)
		free(take_region(strict, lkey));
	return err;
}

static int strict_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr,
			   size_t length, int access)
{
	struct strict_context *strict = strict_of(mr->ibv_mr.context);
	bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
	uint32_t lkey = mr->ibv_mr.lkey;
	struct region *old;
	int err;

	if (moves)
		check_unused(strict, lkey);
	err = verbena_mr_ops.rereg_mr(mr, flags, pd, addr, length, access);
	old = err ? NULL : take_region(strict, lkey);
	if (old && !(flags & IBV_REREG_MR_CHANGE_ACCESS && access & IBV_ACCESS_ON_DEMAND))
		add_region(strict, &mr->ibv_mr,
			   moves ? (struct range){ addr, addr + length } : old->range,
			   moves ? (uintptr_t)addr : old->iova,
			   flags & IBV_REREG_MR_CHANGE_ACCESS ? access & IBV_ACCESS_LOCAL_WRITE :
								old->writable);
	free(old);
	return err;
}

void strict_free_regions(struct strict_context *strict)
{
	tdestroy(strict->regions, free);
}

const struct verbs_context_ops strict_region_ops = {
	.dereg_mr = strict_dereg_mr,
	.reg_mr = strict_reg_mr,
	.rereg_mr = strict_rereg_mr,
};
