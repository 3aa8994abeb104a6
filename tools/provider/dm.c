// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Device memory, which is guest RAM that the driver allocates and this file maps. */
#include <sys/mman.h>

#include "provider.h"

/* Cards copy whole words only, so programs tried here must do the same. */
#define DM_ALIGNMENT	4

struct verbena_dm {
	struct verbs_dm ibv;
	void *addr;
	size_t length;
};

static struct verbena_dm *to_dm(struct ibv_dm *dm)
{
	return container_of(dm, struct verbena_dm, ibv.dm);
}

static int check_range(const struct verbena_dm *dm, uint64_t offset, size_t length)
{
	if (offset > dm->length || length > dm->length - offset)
		return EFAULT;
	return (offset | length) % DM_ALIGNMENT ? EINVAL : 0;
}

static int verbena_memcpy_to_dm(struct ibv_dm *dm, uint64_t offset, const void *from,
				size_t length)
{
	int err = check_range(to_dm(dm), offset, length);

	if (!err)
		memcpy(to_dm(dm)->addr + offset, from, length);
	return err;
}

static int verbena_memcpy_from_dm(void *to, struct ibv_dm *dm, uint64_t offset, size_t length)
{
	int err = check_range(to_dm(dm), offset, length);

	if (!err)
		memcpy(to, to_dm(dm)->addr + offset, length);
	return err;
}

static int map_dm(struct verbena_dm *dm)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DM, VERBENA_IB_METHOD_DM_QUERY, 2);
	struct ibv_context *context = dm->ibv.dm.context;
	struct verbena_ib_dm_query_resp resp = {};
	int err;

	fill_attr_in_obj(cmd, VERBENA_IB_ATTR_DM_QUERY_HANDLE, dm->ibv.handle);
	fill_attr_out_ptr(cmd, VERBENA_IB_ATTR_DM_QUERY_RESP, &resp);
	err = execute_ioctl(context, cmd);
	if (err)
		return err;

	dm->length = resp.length;
	dm->addr = mmap(NULL, verbena_page_align(dm->length), PROT_READ | PROT_WRITE, MAP_SHARED,
			context->cmd_fd, (off_t)resp.mmap_offset);
	if (dm->addr == MAP_FAILED)
		return errno;
	dm->ibv.dm.memcpy_to_dm = verbena_memcpy_to_dm;
	dm->ibv.dm.memcpy_from_dm = verbena_memcpy_from_dm;
	return 0;
}

static struct ibv_dm *verbena_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	struct verbena_dm *dm;
	int err;

	if (verbena_check_mask("ibv_alloc_dm", "comp_mask", attr->comp_mask, 0))
		return verbena_fail(NULL, EOPNOTSUPP);
	dm = calloc(1, sizeof(*dm));
	if (!dm)
		return NULL;
	err = ibv_cmd_alloc_dm(context, attr, &dm->ibv, NULL);
	if (err)
		return verbena_fail(dm, verbena_explain(err, "ibv_alloc_dm", context));
	err = map_dm(dm);
	if (err) {
		ibv_cmd_free_dm(&dm->ibv);
		return verbena_fail(dm, err);
	}
	return &dm->ibv.dm;
}

static struct ibv_dm *verbena_import_dm(struct ibv_context *context, uint32_t handle)
{
	struct verbena_dm *dm = calloc(1, sizeof(*dm));
	int err;

	if (!dm)
		return NULL;
	dm->ibv.handle = handle;
	dm->ibv.dm.context = context;
	dm->ibv.dm.handle = handle;
	dm->ibv.dm.comp_mask = IBV_DM_MASK_HANDLE;
	err = map_dm(dm);
	return err ? verbena_fail(dm, err) : &dm->ibv.dm;
}

static void verbena_unimport_dm(struct ibv_dm *ibv)
{
	struct verbena_dm *dm = to_dm(ibv);

	munmap(dm->addr, verbena_page_align(dm->length));
	free(dm);
}

static int verbena_free_dm(struct ibv_dm *dm)
{
	int err = ibv_cmd_free_dm(&to_dm(dm)->ibv);

	if (!err)
		verbena_unimport_dm(dm);
	return err;
}

static struct ibv_mr *verbena_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
					size_t length, unsigned int access)
{
	static const char verb[] = "ibv_reg_dm_mr";
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return NULL;
	err = ibv_cmd_reg_dm_mr(pd, &to_dm(dm)->ibv, offset, length, access, mr, NULL);
	if (!err)
		return &mr->ibv_mr;

	/* These two are refused before the driver sees the command. */
	if (!(access & IBV_ACCESS_ZERO_BASED))
		verbena_refuse(err, verb, "access lacks IBV_ACCESS_ZERO_BASED");
	else if (offset > to_dm(dm)->length || length > to_dm(dm)->length - offset)
		verbena_refuse(err, verb, "offset and length pass the end of the %zu bytes of dm",
			       to_dm(dm)->length);
	else
		verbena_explain_reg_mr(err, verb, pd->context, NULL, length, 0, (int)access);
	return verbena_fail(mr, err);
}

const struct verbs_context_ops verbena_dm_ops = {
	.alloc_dm = verbena_alloc_dm,
	.free_dm = verbena_free_dm,
	.import_dm = verbena_import_dm,
	.reg_dm_mr = verbena_reg_dm_mr,
	.unimport_dm = verbena_unimport_dm,
};
