// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ib_device: its registration and its attributes. */

#include <rdma/ib_mad.h>

#include "verbena_odp.h"
#include "verbena_workarounds.h"

/* A fast registration must fit in one mapping, which swiotlb keeps small. */
static u32 verbena_max_fast_reg_pages(struct verbena_adapter *adapter)
{
	return min_t(size_t, dma_max_mapping_size(adapter->bus_dev) >> VERBENA_MIN_PAGE_SHIFT,
		     VERBENA_MAX_FAST_REG_PAGES);
}

static int verbena_limit(__le32 count)
{
	return min_t(u32, le32_to_cpu(count), INT_MAX);
}

/* What InfiniBand and RoCE have and iWARP lacks. */
static void verbena_query_ib_features(struct verbena_adapter *adapter, struct ib_device_attr *attr)
{
	attr->device_cap_flags |= IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_PORT_ACTIVE_EVENT |
				  IB_DEVICE_XRC | IB_DEVICE_FLUSH_GLOBAL |
				  IB_DEVICE_FLUSH_PERSISTENT | IB_DEVICE_ATOMIC_WRITE;
	attr->kernel_cap_flags |= IBK_BLOCK_MULTICAST_LOOPBACK;
	attr->max_sge_rd = adapter->limits.queues.max_read_sge;
	attr->atomic_cap = IB_ATOMIC_HCA;
	attr->max_ah = INT_MAX;
	attr->max_pkeys = verbena_num_pkeys(adapter);
	attr->max_mcast_grp = verbena_limit(adapter->caps.max_mcast_groups);
	attr->max_mcast_qp_attach = verbena_limit(adapter->caps.max_mcast_qps);
	attr->max_total_mcast_qp_attach = min_t(u64, INT_MAX, (u64)attr->max_mcast_grp *
							      attr->max_mcast_qp_attach);
}

/* Takes out of @attr what the card that the device stands in for does not have. */
static void verbena_hide_absent(struct verbena_adapter *adapter, struct ib_device_attr *attr)
{
	if (verbena_lacks(adapter, VERBENA_CAP_ATOMICS))
		attr->atomic_cap = IB_ATOMIC_NONE;
	if (verbena_lacks(adapter, VERBENA_CAP_FLUSH))
		attr->device_cap_flags &= ~(IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_FLUSH_PERSISTENT |
					    IB_DEVICE_ATOMIC_WRITE);
	if (verbena_lacks(adapter, VERBENA_CAP_XRC))
		attr->device_cap_flags &= ~IB_DEVICE_XRC;
	if (verbena_lacks(adapter, VERBENA_CAP_WINDOW1))
		attr->device_cap_flags &= ~IB_DEVICE_MEM_WINDOW;
	if (verbena_lacks(adapter, VERBENA_CAP_WINDOW2))
		attr->device_cap_flags &= ~IB_DEVICE_MEM_WINDOW_TYPE_2B;
	if (!(attr->device_cap_flags & (IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B)))
		attr->max_mw = 0;
	if (verbena_lacks(adapter, VERBENA_CAP_SRQ_RESIZE))
		attr->device_cap_flags &= ~IB_DEVICE_SRQ_RESIZE;
	if (verbena_lacks(adapter, VERBENA_CAP_TIMESTAMPS)) {
		attr->timestamp_mask = 0;
		attr->hca_core_clock = 0;
	}
	if (verbena_lacks(adapter, VERBENA_CAP_DEVICE_MEMORY))
		attr->max_dm_size = 0;
}

static int verbena_report_clock(struct verbena_adapter *adapter, struct ib_udata *udata)
{
	struct verbena_ib_query_device_resp resp;
	struct verbena_cmd_device now;
	int err;

	/* Reading the clock costs a command, so only a caller with room for it gets it. */
	if (!udata || udata->outlen < sizeof(resp))
		return ib_no_udata_io(udata);

	err = ib_is_udata_in_empty(udata);
	if (err)
		return err;

	err = verbena_cmd_query(adapter, VERBENA_CMD_QUERY_DEVICE, 0, &now, sizeof(now));
	if (err)
		return err;

	resp.clock = le64_to_cpu(now.clock);
	return ib_respond_udata(udata, resp);
}

static int verbena_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
				struct ib_udata *udata)
{
	struct verbena_adapter *adapter = to_adapter(ibdev);
	const struct verbena_cmd_device *caps = &adapter->caps;
	const struct verbena_limits *limits = &adapter->limits;

	*attr = (struct ib_device_attr) {
		.fw_ver = (u64)(le32_to_cpu(caps->firmware) >> 16) << 32 |
			  (le32_to_cpu(caps->firmware) & 0xff00) << 8 |
			  (le32_to_cpu(caps->firmware) & 0xff),
		.sys_image_guid = ibdev->node_guid,
		.max_mr_size = le64_to_cpu(caps->max_mr_size),
		.page_size_cap = GENMASK_ULL(VERBENA_MAX_PAGE_SHIFT, VERBENA_MIN_PAGE_SHIFT),
		.vendor_id = adapter->bus_id.vendor,
		.vendor_part_id = adapter->bus_id.part,
		.hw_ver = adapter->bus_id.revision,
		.max_qp = limits->objects[VERBENA_RES_QP],
		.max_qp_wr = limits->queues.max_wr,
		.device_cap_flags = IB_DEVICE_CURR_QP_STATE_MOD | IB_DEVICE_SYS_IMAGE_GUID |
				    IB_DEVICE_SRQ_RESIZE | IB_DEVICE_MEM_MGT_EXTENSIONS |
				    IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_send_sge = limits->queues.max_sge,
		.max_recv_sge = limits->queues.max_recv_sge,
		.max_sge_rd = 1,
		.max_cq = limits->objects[VERBENA_RES_CQ],
		.max_cqe = limits->queues.max_cqe,
		.max_mr = limits->objects[VERBENA_RES_KEY],
		.max_mw = limits->objects[VERBENA_RES_KEY],
		.max_pd = limits->objects[VERBENA_RES_DOMAIN],
		.max_qp_rd_atom = limits->max_rd_atomic,
		.max_qp_init_rd_atom = limits->max_rd_atomic,
		.max_res_rd_atom = min_t(u64, INT_MAX, (u64)limits->objects[VERBENA_RES_QP] *
						       limits->max_rd_atomic),
		.max_srq = limits->objects[VERBENA_RES_SRQ],
		.max_srq_wr = limits->queues.max_srq_wr,
		.max_srq_sge = limits->queues.max_srq_sge,
		.max_fast_reg_page_list_len = verbena_max_fast_reg_pages(adapter),
		.timestamp_mask = U64_MAX,
		.hca_core_clock = NSEC_PER_MSEC,	/* in kHz: one tick a nanosecond */
		.cq_caps.max_cq_moderation_count = U16_MAX,
		.cq_caps.max_cq_moderation_period = U16_MAX,
		.max_dm_size = VERBENA_DM_SIZE,
	};

	if (verbena_is_soft(adapter))
		attr->kernel_cap_flags |= IBK_ALLOW_USER_UNREG;
	if (!verbena_is_iwarp(adapter))
		verbena_query_ib_features(adapter, attr);
	if (verbena_can_steer(adapter))
		verbena_query_steering(attr);
	verbena_hide_absent(adapter, attr);
	verbena_query_paging(adapter, attr);
	return verbena_report_clock(adapter, udata);
}

static void verbena_get_fw_str(struct ib_device *ibdev, char *str)
{
	verbena_format_firmware(to_adapter(ibdev), str, IB_FW_VERSION_NAME_MAX);
}

void verbena_format_firmware(const struct verbena_adapter *adapter, char *str, size_t size)
{
	u32 version = le32_to_cpu(adapter->caps.firmware);

	snprintf(str, size, "%u.%u.%u", version >> 16, (version >> 8) & 0xff, version & 0xff);
}

static int verbena_modify_device(struct ib_device *ibdev, int mask, struct ib_device_modify *modify)
{
	if (mask != IB_DEVICE_MODIFY_NODE_DESC)
		return verbena_refuse(ibdev, -EOPNOTSUPP,
				      "modify_device: only the node description can change");

	memcpy(ibdev->node_desc, modify->node_desc, sizeof(ibdev->node_desc));
	return 0;
}

static ssize_t hca_type_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Verbena\n");
}
static DEVICE_ATTR_RO(hca_type);

static ssize_t hw_rev_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%x\n", rdma_device_to_ibdev(device)->attrs.hw_ver);
}
static DEVICE_ATTR_RO(hw_rev);

static struct attribute *verbena_attrs[] = {
	&dev_attr_hca_type.attr,
	&dev_attr_hw_rev.attr,
	NULL
};

static const struct attribute_group verbena_attr_group = {
	.attrs = verbena_attrs,
};

static const struct ib_device_ops verbena_device_ops = {
	.owner		= THIS_MODULE,
	.driver_id	= RDMA_DRIVER_UNKNOWN,
	.uverbs_abi_ver	= VERBENA_ABI_VERSION,
	.device_group	= &verbena_attr_group,
	.get_dev_fw_str	= verbena_get_fw_str,
	.modify_device	= verbena_modify_device,
	.query_device	= verbena_query_device,
};

static const struct ib_device_ops *const verbena_common_ops[] = {
	&verbena_device_ops, &verbena_port_ops, &verbena_counter_ops, &verbena_context_ops,
	&verbena_pd_ops, &verbena_mr_ops, &verbena_dm_ops, &verbena_cq_ops, &verbena_srq_ops,
	&verbena_qp_ops, &verbena_qp_state_ops, &verbena_post_ops,
};

static const struct verbena_link verbena_roce_link = {
	.ops = &verbena_roce_gid_ops,
};

static const struct verbena_link *const verbena_links[] = {
	[VERBENA_TRANSPORT_ROCE] = &verbena_roce_link,
	[VERBENA_TRANSPORT_IWARP] = &verbena_iwarp_link,
	[VERBENA_TRANSPORT_IB] = &verbena_ib_link,
};

const struct uapi_definition verbena_uapi_defs[] = {
	UAPI_DEF_CHAIN(verbena_dm_defs),
	UAPI_DEF_CHAIN(verbena_refusal_defs),
	UAPI_DEF_CHAIN(verbena_strict_defs),
	{}
};

static void verbena_describe(struct verbena_dev *dev)
{
	struct verbena_adapter *adapter = dev->adapter;
	struct ib_device *ibdev = &dev->ibdev;
	int i;

	ibdev->dev.parent = adapter->bus_dev;
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = adapter->num_eqs - 1;
	ibdev->local_dma_lkey = VERBENA_RESERVED_LKEY;
	ibdev->driver_def = verbena_uapi_defs;
	memcpy(&ibdev->node_guid, adapter->caps.guid, sizeof(ibdev->node_guid));
	strscpy(ibdev->node_desc, "Verbena virtual RDMA adapter");
	dev->port_cap_flags = IB_PORT_CM_SUP;

	/* The transport's operations go first: ib_set_device_ops() replaces none that is set. */
	dev->link = verbena_links[adapter->caps.transport];
	ib_set_device_ops(ibdev, dev->link->ops);

	for (i = 0; i < ARRAY_SIZE(verbena_common_ops); i++)
		ib_set_device_ops(ibdev, verbena_common_ops[i]);

	if (verbena_is_ib(adapter) || adapter->features & VERBENA_FEATURE_PORT_COUNTERS)
		ib_set_device_ops(ibdev, &verbena_agent_ops);
	if (verbena_can_steer(adapter)) {
		ib_set_device_ops(ibdev, &verbena_flow_ops);
		ib_set_device_ops(ibdev, &verbena_rss_ops);
	}
	verbena_paging_describe(ibdev);

	if (verbena_is_iwarp(adapter)) {
		ibdev->node_type = RDMA_NODE_RNIC;
		strscpy(ibdev->iw_ifname, adapter->netdev->name);
	} else {
		ibdev->node_type = RDMA_NODE_IB_CA;
		ib_set_device_ops(ibdev, &verbena_ah_ops);
		ib_set_device_ops(ibdev, &verbena_mcast_ops);
		if (!verbena_lacks(adapter, VERBENA_CAP_XRC))
			ib_set_device_ops(ibdev, &verbena_xrcd_ops);
	}
	if (verbena_is_soft(adapter))
		verbena_soft_describe(dev);
}

/* Sets the device that the event work reports to. */
static void verbena_publish(struct verbena_adapter *adapter, struct verbena_dev *dev)
{
	mutex_lock(&adapter->event_lock);
	adapter->dev = dev;
	mutex_unlock(&adapter->event_lock);
}

static void verbena_stop_link(struct verbena_dev *dev)
{
	verbena_publish(dev->adapter, NULL);
	if (dev->link->stop)
		dev->link->stop(dev);
}

static void verbena_dev_free(struct verbena_dev *dev)
{
	if (!dev->deallocated) {
		verbena_note_remover(dev);
		verbena_await_pds(dev);
		ib_dealloc_device(&dev->ibdev);
	}
	ida_destroy(&dev->domains);
	put_device(&dev->ibdev.dev);
}

int verbena_register(struct verbena_adapter *adapter)
{
	struct verbena_dev *dev;
	int err;

	dev = ib_alloc_device_with_net(verbena_dev, ibdev, adapter->ib_net ?: &init_net);
	if (!dev)
		return -ENOMEM;

	/* The core frees a soft device as it unregisters it, and the driver needs it for longer. */
	get_device(&dev->ibdev.dev);
	dev->adapter = adapter;
	spin_lock_init(&dev->doorbell_lock);
	ida_init(&dev->domains);
	verbena_workarounds_init(dev);
	verbena_describe(dev);
	verbena_port_read(adapter, &dev->reported);

	err = ib_device_set_netdev(&dev->ibdev, verbena_port_netdev(adapter), VERBENA_PORT);
	if (err)
		goto err_free;

	err = dev->link->start ? dev->link->start(dev) : 0;
	if (err)
		goto err_free;
	verbena_publish(adapter, dev);

	err = ib_register_device(&dev->ibdev, adapter->ib_name, adapter->bus_dev);
	if (err) {
		/* Another device may have taken the old name meanwhile. */
		if (err == -ENFILE)
			strscpy(adapter->ib_name, VERBENA_NAME_PATTERN);
		goto err_stop;
	}

	/*
	 * The core ignores the failure of its own MAD layer, without which no connection can
	 * ever be made. That layer's QP shows whether it started.
	 */
	if (!verbena_is_iwarp(adapter) && !xa_load(&adapter->qps, VERBENA_QPN_GSI)) {
		err = verbena_start_error(adapter, -EIO, "the core could not create QP 1");
		goto err_unregister;
	}

	verbena_put_namespace(adapter);
	/* The core takes no event during registration, so check the port for changes now. */
	verbena_port_event(adapter, VERBENA_EV_PORT);
	return 0;

err_unregister:
	verbena_note_remover(dev);
	ib_unregister_device(&dev->ibdev);
err_stop:
	verbena_stop_link(dev);
err_free:
	verbena_dev_free(dev);
	return err;
}

/*
 * In the core's exclusive mode a device belongs to one network namespace, and so will the next.
 * This must come before unregistration: until then the core moves the device out of a namespace
 * that is being destroyed, so the pointer is good.
 */
static void verbena_keep_namespace(struct verbena_dev *dev)
{
	rcu_read_lock();
	dev->adapter->ib_net = maybe_get_net(rdma_dev_net(&dev->ibdev));
	rcu_read_unlock();
}

/* A registered device must not keep its namespace from being destroyed. */
void verbena_put_namespace(struct verbena_adapter *adapter)
{
	if (adapter->ib_net)
		put_net(adapter->ib_net);
	adapter->ib_net = NULL;
}

void verbena_unregister(struct verbena_adapter *adapter)
{
	struct verbena_dev *dev = adapter->dev;

	if (!dev->deallocated)
		verbena_keep_namespace(dev);
	verbena_note_remover(dev);
	if (dev->link->leave)
		dev->link->leave(dev);
	ib_unregister_device(&dev->ibdev);
	/* The next ib_device takes over the name, which the user may have changed. */
	strscpy(adapter->ib_name, verbena_reusable_name(&dev->ibdev));
	verbena_stop_link(dev);
	verbena_dev_free(dev);
}
