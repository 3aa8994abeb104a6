// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registration with libibverbs, contexts, and queries of the device. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "provider.h"

static int verbena_query_device(struct ibv_context *context,
				const struct ibv_query_device_ex_input *input,
				struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp resp = {};
	size_t resp_size = sizeof(resp);
	int err = ibv_cmd_query_device_any(context, input, attr, attr_size, &resp, &resp_size);

	if (err)
		return err;
	snprintf(attr->orig_attr.fw_ver, sizeof(attr->orig_attr.fw_ver), "%u.%u.%u",
		 (uint16_t)(resp.base.fw_ver >> 32), (uint16_t)(resp.base.fw_ver >> 16),
		 (uint16_t)resp.base.fw_ver);
	if (attr_size >= offsetof(struct ibv_device_attr_ex, max_wq_type_rq) &&
	    resp.rss_caps.supported_qpts) {
		attr->rss_caps.rx_hash_fields_mask = VERBENA_IB_HASH_FIELDS;
		attr->rss_caps.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ;
	}
	return 0;
}

static int verbena_query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	struct {
		struct ib_uverbs_ex_query_device_resp ibv;
		struct verbena_ib_query_device_resp driver;
	} resp = {};
	size_t resp_size = sizeof(resp);
	struct ibv_device_attr_ex attr;
	int err;

	if (!check_comp_mask(values->comp_mask, IBV_VALUES_MASK_RAW_CLOCK))
		return EOPNOTSUPP;
	err = ibv_cmd_query_device_any(context, NULL, &attr, sizeof(attr), &resp.ibv, &resp_size);
	if (err)
		return err;
	/* As on cards, tv_nsec alone holds the count of ticks that completions are stamped with. */
	values->raw_clock = (struct timespec){ .tv_nsec = (long)resp.driver.clock };
	return 0;
}

static int verbena_query_port(struct ibv_context *context, uint8_t port,
			      struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd;

	return ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));
}

static void verbena_free_context(struct ibv_context *ibv)
{
	struct verbena_context *context = to_context(ibv);

	if (context->strict)
		verbena_strict_close(context);
	if (context->doorbell)
		munmap((void *)context->doorbell, getpagesize());
	if (context->status)
		munmap((void *)context->status, getpagesize());
	verbs_uninit_context(&context->ibv);
	free(context);
}

static const struct verbs_context_ops verbena_device_ops = {
	.free_context = verbena_free_context,
	.query_device_ex = verbena_query_device,
	.query_port = verbena_query_port,
#ifdef HAVE_QUERY_PORT_SPEED
	.query_port_speed = ibv_cmd_query_port_speed,
#endif
	.query_rt_values = verbena_query_rt_values,
};

static const struct verbs_context_ops *const all_ops[] = {
	&verbena_device_ops, &verbena_ah_ops, &verbena_cq_ops, &verbena_dm_ops, &verbena_mr_ops,
	&verbena_pd_ops, &verbena_poll_ops, &verbena_post_ops, &verbena_qp_ops, &verbena_srq_ops,
	&verbena_steering_ops,
};

static int create_kernel_context(struct verbena_context *context)
{
	struct ib_uverbs_get_context_resp resp;
	struct ibv_get_context cmd;

#if IBVERBS_PABI_VERSION >= 57
	return ibv_cmd_get_context(&context->ibv, &cmd, sizeof(cmd), NULL, &resp, sizeof(resp));
#else
	return ibv_cmd_get_context(&context->ibv, &cmd, sizeof(cmd), &resp, sizeof(resp));
#endif
}

static int find_kernel_context(struct verbena_context *context)
{
	return ibv_cmd_query_context(&context->ibv.context, NULL);
}

static void *map_page(int cmd_fd, enum verbena_ib_mmap_page page, int protection)
{
	void *addr = mmap(NULL, getpagesize(), protection, MAP_SHARED, cmd_fd,
			  (off_t)page * getpagesize());

	return addr == MAP_FAILED ? NULL : addr;
}

static struct verbena_queue_limits read_limits(const struct verbena_ib_status *status)
{
	struct verbena_queue_limits limits;

	memcpy(&limits, status->limits, sizeof(limits));
	/* A driver that reports none has the most that the ABI allows. */
	return limits.max_wr ? limits : verbena_abi_limits;
}

static int map_pages(struct verbena_context *context, int cmd_fd)
{
	context->status = map_page(cmd_fd, VERBENA_IB_MMAP_STATUS, PROT_READ);
	if (!context->status)
		return errno ?: EIO;
	if (context->status->flags & VERBENA_IB_DOORBELL_CALL)
		return 0;
	context->doorbell = map_page(cmd_fd, VERBENA_IB_MMAP_DOORBELL, PROT_WRITE);
	return context->doorbell ? 0 : errno;
}

/* This fails only once the device has gone, and its requests are then flushed without it. */
void verbena_call_doorbell(struct verbena_qp *qp)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DEVICE, VERBENA_IB_METHOD_DOORBELL, 1);

	fill_attr_in_uint32(cmd, VERBENA_IB_ATTR_DOORBELL_QPN, qp->ibv.qp.qp_num);
	execute_ioctl(qp->ibv.qp.context, cmd);
}

static struct verbs_context *open_context(struct ibv_device *device, int cmd_fd,
					  int (*connect)(struct verbena_context *context))
{
	struct verbena_context *context;
	int err;

	context = verbs_init_and_alloc_context(device, cmd_fd, context, ibv, RDMA_DRIVER_UNKNOWN);
	if (!context)
		return NULL;

	err = connect(context);
	if (err)
		goto err_free;
	err = map_pages(context, cmd_fd);
	if (err)
		goto err_free;
	context->limits = read_limits(context->status);
	verbena_debug_init(context->status->strict);

	for (size_t i = 0; i < sizeof(all_ops) / sizeof(all_ops[0]); i++)
		verbs_set_ops(&context->ibv, all_ops[i]);
	err = context->status->strict ? verbena_strict_open(context) : 0;
	if (err)
		goto err_free;
	return &context->ibv;

err_free:
	verbena_free_context(&context->ibv.context);
	return verbena_fail(NULL, err);
}

static struct verbs_context *verbena_alloc_context(struct ibv_device *device, int cmd_fd,
						   void *private_data)
{
	return open_context(device, cmd_fd, create_kernel_context);
}

static struct verbs_context *verbena_import_context(struct ibv_device *device, int cmd_fd)
{
	return open_context(device, cmd_fd, find_kernel_context);
}

static struct verbs_device *verbena_alloc_device(struct verbs_sysfs_dev *sysfs)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void verbena_uninit_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent verbena_match_table[] = {
	VERBS_PCI_MATCH(VERBENA_PCI_VENDOR, VERBENA_PCI_DEVICE, NULL),
	VERBS_MODALIAS_MATCH("platform:verbena_local", NULL),
	{},
};

static const struct verbs_device_ops verbena_driver = {
	.name = "verbena",
	.match_min_abi_version = VERBENA_ABI_VERSION,
	.match_max_abi_version = VERBENA_ABI_VERSION,
	.match_table = verbena_match_table,
	.alloc_device = verbena_alloc_device,
	.uninit_device = verbena_uninit_device,
	.alloc_context = verbena_alloc_context,
	.import_context = verbena_import_context,
};

PROVIDER_DRIVER(verbena, verbena_driver);
