// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Every difference between the private interface that was compiled for and the library's. */
#include <stdio.h>

#include "../provider.h"
#include "library.h"

#if IBVERBS_PABI_VERSION != 34 || !defined(HAVE_WR_FLUSH) || !defined(HAVE_DMABUF_MR_DRIVER_ATTRS)
#error "the portable provider is built from rdma-core 54 to 56"
#endif

#define COUNT(array)	(sizeof(array) / sizeof((array)[0]))
#define OP_INDEX(name)	(offsetof(struct verbs_context_ops, name) / sizeof(void *))
#define COMPILED_OPS	(sizeof(struct verbs_context_ops) / sizeof(void *))
/* Also leaves room for a library whose table is longer than this file knows. */
#define MAX_OPS		(2 * COMPILED_OPS)

/*
 * The operations that later releases inserted into the sorted struct verbs_context_ops. Some
 * were also put at the front of struct verbs_context. A library has an operation if it has
 * the symbol version IBVERBS_1.@version.
 */
static const struct newer_op {
	int version;
	size_t before;		/* the index of the next operation in the compiled table */
	bool in_context;
} newer_ops[] = {
	/* Release 59 */
	{ 15, OP_INDEX(alloc_mw), true },		/* alloc_dmah */
	{ 15, OP_INDEX(dealloc_mw), true },		/* dealloc_dmah */
	{ 15, OP_INDEX(req_notify_cq), true },		/* reg_mr_ex */
	/* Release 62 */
	{ 16, OP_INDEX(free_context), true },		/* dm_export_dmabuf_fd */
	{ 16, OP_INDEX(query_qp), false },		/* query_port_speed */
	/* Release 64 */
	{ 17, OP_INDEX(alloc_dm), true },		/* alloc_buf */
	{ 17, OP_INDEX(free_context), true },		/* free_buf */
	/* Release 65 */
	{ 18, OP_INDEX(create_counters), false },	/* create_comp_cntr */
	{ 18, OP_INDEX(destroy_counters), false },	/* destroy_comp_cntr */
	{ 18, OP_INDEX(modify_cq), false },		/* inc_comp_cntr */
	{ 18, OP_INDEX(modify_cq), false },		/* inc_err_comp_cntr */
	{ 18, OP_INDEX(query_device_ex), false },	/* qp_attach_comp_cntr */
	{ 18, OP_INDEX(query_device_ex), false },	/* query_comp_cntr_caps */
	{ 18, OP_INDEX(read_counters), false },		/* read_comp_cntr */
	{ 18, OP_INDEX(reg_dm_mr), false },		/* read_err_comp_cntr */
	{ 18, OP_INDEX(set_ece), false },		/* set_comp_cntr */
	{ 18, OP_INDEX(unimport_dm), false },		/* set_err_comp_cntr */
};

/* What was learnt of the library when it loaded the provider. */
static size_t op_index[COMPILED_OPS];	/* where each compiled operation goes in its table */
static size_t context_growth;		/* bytes that its context has in front of ours */
static size_t qp_mask_offset;		/* of comp_mask in its struct verbs_qp */

static const struct verbs_device_ops *provider;
static struct ibv_qp *(*provider_create_qp_ex)(struct ibv_context *context,
					       struct ibv_qp_init_attr_ex *attr);

/* The library's function @name, with the type that it has in the compiled headers. */
#define LIBRARY(name)	((typeof(name) *)verbena_library_function(#name))

/* Contexts. Both structures end with the same struct ibv_context. */

static struct verbs_context *library_context(struct verbs_context *context)
{
	return context ? (void *)context - context_growth : NULL;
}

static void set_library_ops(struct verbs_context *context, const struct verbs_context_ops *ops)
{
	void *const *compiled = (void *const *)ops;
	void *table[MAX_OPS] = {};

	for (size_t i = 0; i < COMPILED_OPS; i++)
		table[op_index[i]] = compiled[i];
	/* A library that has this operation also has the command, which is all that it needs. */
	if (ops->query_port && verbena_library_has_version(16))
		table[op_index[OP_INDEX(query_qp)] - 1] =
			verbena_library_function("ibv_cmd_query_port_speed");
	LIBRARY(verbs_set_ops)(library_context(context), (void *)table);
}

static int marker_op(struct ibv_cq *cq, int solicited_only)
{
	return EOPNOTSUPP;
}

/* Catches a vendor's fork, or a later release that changed a layout and kept its ABI number. */
static bool has_expected_layout(struct verbs_context *context)
{
	if (context->sz != sizeof(*context) + context_growth)
		return false;
	/* This operation is near the end of the table, so almost any insertion moves it. */
	set_library_ops(context, &(struct verbs_context_ops){ .req_notify_cq = marker_op });
	return context->context.ops.req_notify_cq == marker_op;
}

void *_verbs_init_and_alloc_context(struct ibv_device *device, int cmd_fd, size_t size,
				    struct verbs_context *offset, uint32_t driver_id)
{
	struct verbena_context *context;

	/* The library's extra fields go in verbena_context.room_for_newer_ops. */
	context = LIBRARY(_verbs_init_and_alloc_context)(device, cmd_fd, size,
							 library_context(offset), driver_id);
	if (!context || has_expected_layout(&context->ibv))
		return context;

	verbena_library_refuse("has private structures unlike those of rdma-core 39 to 65");
	verbs_uninit_context(&context->ibv);
	return verbena_fail(context, EOPNOTSUPP);
}

void verbs_uninit_context(struct verbs_context *context)
{
	LIBRARY(verbs_uninit_context)(library_context(context));
}

static struct verbs_context *alloc_context(struct ibv_device *device, int cmd_fd, void *data)
{
	return library_context(provider->alloc_context(device, cmd_fd, data));
}

static struct verbs_context *import_context(struct ibv_device *device, int cmd_fd)
{
	return library_context(provider->import_context(device, cmd_fd));
}

/*
 * QPs. struct ibv_qp_ex gained wr_atomic_write in release 44 and wr_flush in release 45, and
 * each moved the comp_mask that follows it in struct verbs_qp.
 */

/* ibv_qp_to_qp_ex() only tests a bit of that mask, so it shows where the library keeps it. */
static bool find_qp_mask(void)
{
	for (qp_mask_offset = offsetof(struct ibv_qp_ex, wr_atomic_write);
	     qp_mask_offset <= offsetof(struct verbs_qp, comp_mask);
	     qp_mask_offset += sizeof(void *)) {
		struct verbs_qp qps[2] = {};

		*(uint32_t *)((void *)qps + qp_mask_offset) = VERBS_QP_EX;
		if (ibv_qp_to_qp_ex(&qps->qp))
			return true;
	}
	return false;
}

static struct ibv_qp *create_shorter_qp(struct ibv_context *context,
					struct ibv_qp_init_attr_ex *attr)
{
	uint64_t lacking = IBV_QP_EX_WITH_FLUSH;
	struct ibv_qp *qp;

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return provider_create_qp_ex(context, attr);

	if (qp_mask_offset == offsetof(struct ibv_qp_ex, wr_atomic_write))
		lacking |= IBV_QP_EX_WITH_ATOMIC_WRITE;
	if (verbena_check_mask("ibv_create_qp", "with this libibverbs, send_ops_flags",
			       attr->send_ops_flags, ~lacking))
		return verbena_fail(NULL, EOPNOTSUPP);

	qp = provider_create_qp_ex(context, attr);
	if (qp)
		*(uint32_t *)((void *)qp + qp_mask_offset) = VERBS_QP_EX;
	return qp;
}

void verbs_set_ops(struct verbs_context *context, const struct verbs_context_ops *ops)
{
	struct verbs_context_ops translated = *ops;

	if (ops->create_qp_ex && qp_mask_offset != offsetof(struct verbs_qp, comp_mask)) {
		provider_create_qp_ex = ops->create_qp_ex;
		translated.create_qp_ex = create_shorter_qp;
	}
	set_library_ops(context, &translated);
}

/*
 * Commands that gained an argument in the middle; NULL asks for the old behaviour. A new last
 * argument is passed to every release, since those that do not expect it never read it.
 */

int ibv_cmd_get_context(struct verbs_context *context, struct ibv_get_context *cmd,
			size_t cmd_size, struct ib_uverbs_get_context_resp *resp, size_t resp_size)
{
	int (*with_fds)(void *context, void *cmd, size_t cmd_size, void *fds, void *resp,
			size_t resp_size) = verbena_library_function(__func__);

	context = library_context(context);
	if (verbena_library_abi >= 57)
		return with_fds(context, cmd, cmd_size, NULL, resp, resp_size);
	return LIBRARY(ibv_cmd_get_context)(context, cmd, cmd_size, resp, resp_size);
}

int ibv_cmd_create_cq_ex(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr,
			 struct verbs_cq *cq, struct ibv_create_cq_ex *cmd, size_t cmd_size,
			 struct ib_uverbs_ex_create_cq_resp *resp, size_t resp_size, uint32_t flags)
{
	int (*with_buffer)(void *context, const void *attr, void *buffer, void *cq, void *cmd,
			   size_t cmd_size, void *resp, size_t resp_size,
			   uint32_t flags) = verbena_library_function(__func__);

	if (verbena_library_abi >= 59)
		return with_buffer(context, attr, NULL, cq, cmd, cmd_size, resp, resp_size, flags);
	return LIBRARY(ibv_cmd_create_cq_ex)(context, attr, cq, cmd, cmd_size, resp, resp_size,
					     flags);
}

int ibv_cmd_create_qp_ex2(struct ibv_context *context, struct verbs_qp *qp,
			  struct ibv_qp_init_attr_ex *attr, struct ibv_create_qp_ex *cmd,
			  size_t cmd_size, struct ib_uverbs_ex_create_qp_resp *resp,
			  size_t resp_size)
{
	static int (*with_driver_attrs)(void *context, void *qp, void *attr, void *cmd,
					size_t cmd_size, void *resp, size_t resp_size,
					void *driver_attrs);

	/* Programs make QPs by the thousand, so this one is looked up only once. */
	if (!verbena_acquire(&with_driver_attrs))
		verbena_release(&with_driver_attrs, verbena_library_function(__func__));
	return with_driver_attrs(context, qp, attr, cmd, cmd_size, resp, resp_size, NULL);
}

/* Registration */

static void learn_layouts(void)
{
	for (size_t i = 0; i < COMPILED_OPS; i++)
		op_index[i] = i;
	for (const struct newer_op *op = newer_ops; op < newer_ops + COUNT(newer_ops); op++) {
		if (!verbena_library_has_version(op->version))
			continue;
		for (size_t i = op->before; i < COMPILED_OPS; i++)
			op_index[i]++;
		if (op->in_context)
			context_growth += sizeof(void *);
	}
}

/* The provider's constructor calls this, inside the library's dlopen(). */
void verbs_register_driver(const struct verbs_device_ops *ops)
{
	static struct verbs_device_ops translated;
	typeof(verbs_register_driver) *register_driver;
	char name[32];

	if (!verbena_library_find())
		return;
	if (!find_qp_mask()) {
		verbena_library_refuse("has a QP unlike those of rdma-core 39 to 65");
		return;
	}
	learn_layouts();

	provider = ops;
	translated = *ops;
	translated.alloc_context = alloc_context;
	translated.import_context = import_context;
	snprintf(name, sizeof(name), "verbs_register_driver_%d", verbena_library_abi);
	register_driver = verbena_library_function(name);
	register_driver(&translated);
}
