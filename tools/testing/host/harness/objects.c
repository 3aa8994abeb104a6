// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions, completion queues and shared receive queues. */
#include "harness/verbs.h"

#define SRQ_MAX_SGE 4

static void release_mr(struct guest_object *object)
{
	free(container_of(object, struct guest_mr, object));
}

struct guest_mr *guest_create_mr(struct guest *guest, const struct mr_spec *spec)
{
	struct verbena_cmd cmd = { .mr = { .pd = htole32(spec->pd ?: GUEST_PD),
					   .type = spec->type } };
	struct guest_mr *mr = must_alloc(sizeof(*mr));

	guest_adopt(guest, &mr->object, release_mr);
	mr->guest = guest;
	if (spec->type == VERBENA_MR_PLAIN) {
		mr->region = region_create(guest, &spec->region);
		mr->data = mr->region->data;
		mr->length = spec->region.length;
		mr->iova = spec->iova ?: GUEST_IOVA + spec->region.offset;
		cmd.mr.buf = mr->region->buf;
		cmd.mr.iova = htole64(mr->iova);
		cmd.mr.length = htole64(mr->length);
		cmd.mr.access = htole32(ACCESS_ALL & ~spec->deny);
	}
	mr->key = guest_run(guest, VERBENA_CMD_CREATE_MR, 0, &cmd);
	return mr;
}

struct guest_mr *guest_register(struct guest *guest, u64 length)
{
	return guest_create_mr(guest, &(struct mr_spec){ .region.length = length });
}

void guest_destroy_mr(struct guest_mr *mr)
{
	guest_run(mr->guest, VERBENA_CMD_DESTROY_MR, mr->key, NULL);
	if (mr->region)
		region_destroy(mr->region);
	guest_release(&mr->object);
}

static void release_cq(struct guest_object *object)
{
	struct guest_cq *cq = container_of(object, struct guest_cq, object);

	verbena_cq_ring_cleanup(&cq->ring);
	free(cq);
}

struct guest_cq *guest_create_cq(struct guest *guest, const struct cq_spec *given)
{
	struct cq_spec spec = given ? *given : (struct cq_spec){};
	struct verbena_cmd cmd = { .cq = { .eq = htole32(spec.eq), .flags = htole32(spec.flags) } };
	struct guest_cq *cq = must_alloc(sizeof(*cq));
	struct verbena_ring_shape shape;

	guest_adopt(guest, &cq->object, release_cq);
	cq->guest = guest;
	must(!verbena_cq_size(&shape, spec.entries ?: 256, &verbena_abi_limits));
	cq->region = region_for_ring(guest, shape, &cmd.cq.ring);
	must(!verbena_cq_ring_init(&cq->ring, cq->region->data, shape, &guest->dead));
	cq->id = guest_run(guest, VERBENA_CMD_CREATE_CQ, 0, &cmd);
	return cq;
}

int guest_resize_cq(struct guest_cq *cq, u32 entries)
{
	struct verbena_ring_shape shape;
	struct verbena_cmd cmd = {};
	struct region *region;
	int status;

	must(!verbena_cq_size(&shape, entries, &verbena_abi_limits));
	region = region_for_ring(cq->guest, shape, &cmd.cq.ring);
	verbena_cq_resize_begin(&cq->ring, region->data, shape);
	status = guest_try(cq->guest, VERBENA_CMD_RESIZE_CQ, cq->id, &cmd);
	if (status) {
		region_destroy(region);
		return status;
	}
	verbena_cq_resize_end(&cq->ring, region->data, shape);
	region_destroy(cq->region);
	cq->region = region;
	return VERBENA_CMD_OK;
}

void guest_destroy_cq(struct guest_cq *cq)
{
	guest_run(cq->guest, VERBENA_CMD_DESTROY_CQ, cq->id, NULL);
	region_destroy(cq->region);
	guest_release(&cq->object);
}

bool cq_poll_for(struct guest_cq *cq, u64 timeout, struct verbena_completion *done)
{
	u64 deadline = clock_now() + timeout;
	bool found;

	do {
		found = verbena_cq_poll(&cq->ring, done);
		if (cq->ring.refused)
			harness_fail("a completion on CQ %#x matches no request", cq->id);
	} while (!found && client_wait(&cq->guest->client, deadline));
	return found;
}

struct verbena_completion cq_wait(struct guest_cq *cq)
{
	struct verbena_completion done;

	if (!cq_poll_for(cq, HARNESS_TIMEOUT, &done))
		harness_fail("guest %u got no completion on CQ %#x", cq->guest->number, cq->id);
	return done;
}

static void release_srq(struct guest_object *object)
{
	struct guest_srq *srq = container_of(object, struct guest_srq, object);

	verbena_wq_cleanup(&srq->ring.wq);
	free(srq);
}

struct guest_srq *guest_create_srq(struct guest *guest, const struct srq_spec *given)
{
	struct srq_spec spec = given ? *given : (struct srq_spec){};
	struct verbena_wq_caps caps = { .max_wr = spec.depth ?: 64, .max_sge = SRQ_MAX_SGE };
	struct guest_srq *srq = must_alloc(sizeof(*srq));
	u32 cookie = guest->next_cookie++;
	struct verbena_cmd cmd = { .srq = {
		.context = htole32(GUEST_CONTEXT),
		.pd = htole32(spec.pd ?: GUEST_PD),
		.xrcd = htole32(spec.xrcd),
		.cq = htole32(spec.cq ? spec.cq->id : 0),
		.cookie = htole32(cookie),
	} };

	guest_adopt(guest, &srq->object, release_srq);
	srq->guest = guest;
	srq->cq = spec.cq;
	must(!verbena_rq_size(&caps, &verbena_abi_limits));
	srq->region = region_for_ring(guest, caps.shape, &cmd.srq.ring);
	must(!verbena_srq_init(&srq->ring, srq->region->data, &caps));
	srq->id = guest_run(guest, VERBENA_CMD_CREATE_SRQ, 0, &cmd);
	srq->source =
		(struct verbena_cq_source){ .srq = &srq->ring, .owner = srq, .connected = true };
	if (srq->cq)
		verbena_cq_attach(&srq->cq->ring, &srq->source, cookie, true);
	return srq;
}

void guest_resize_srq(struct guest_srq *srq, u32 depth)
{
	struct verbena_wq_caps caps = { .max_wr = depth, .max_sge = SRQ_MAX_SGE };
	struct region *old = srq->region;
	struct verbena_cmd cmd = {};
	struct verbena_wq larger;

	must(!verbena_rq_size(&caps, &verbena_abi_limits));
	srq->region = region_for_ring(srq->guest, caps.shape, &cmd.srq.ring);
	must(!verbena_wq_init(&larger, srq->region->data, &caps, NULL));
	verbena_srq_resize_begin(&srq->ring, &larger);
	guest_run(srq->guest, VERBENA_CMD_RESIZE_SRQ, srq->id, &cmd);
	verbena_srq_resize_end(&srq->ring, true);
	verbena_wq_cleanup(&larger);
	region_destroy(old);
}

void guest_destroy_srq(struct guest_srq *srq)
{
	guest_run(srq->guest, VERBENA_CMD_DESTROY_SRQ, srq->id, NULL);
	if (srq->cq)
		verbena_cq_detach(&srq->cq->ring, &srq->source);
	region_destroy(srq->region);
	guest_release(&srq->object);
}
