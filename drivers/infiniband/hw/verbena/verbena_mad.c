// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* InfiniBand management. The agents are in the adapter, which also answers SMPs from the link. */

#include <linux/utsname.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/verbena_hw_link.h>

#include "verbena_verbs.h"

#define VERBENA_AGENT_CAPS	(IB_PORT_TRAP_SUP | IB_PORT_SYS_IMAGE_GUID_SUP |		\
				 IB_PORT_EXTENDED_SPEEDS_SUP | IB_PORT_CAP_MASK_NOTICE_SUP |	\
				 IB_PORT_CLIENT_REG_SUP)

static_assert(sizeof(struct ib_mad) == sizeof(struct verbena_cmd_mad));
static_assert(IB_DEVICE_NODE_DESC_MAX == VERBENA_NODE_DESC_SIZE);

/* Keeps each device's port_cap_flags and node_desc in step with its adapter. */
static DEFINE_MUTEX(verbena_agent_lock);

/* Whether the adapter answers this MAD. Any other goes to the core's clients, such as opensm. */
static bool verbena_agents_answer(const struct ib_mad_hdr *hdr)
{
	if (hdr->method != IB_MGMT_METHOD_GET && hdr->method != IB_MGMT_METHOD_SET)
		return false;

	switch (hdr->mgmt_class) {
	case IB_MGMT_CLASS_SUBN_LID_ROUTED:
	case IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE:
		return hdr->attr_id != IB_SMP_ATTR_SM_INFO;
	case IB_MGMT_CLASS_PERF_MGMT:
		return true;
	default:
		return false;
	}
}

static int verbena_process_mad(struct ib_device *ibdev, int flags, u32 port_num,
			       const struct ib_wc *wc, const struct ib_grh *grh,
			       const struct ib_mad *in, struct ib_mad *out, size_t *out_size,
			       u16 *out_pkey_index)
{
	u32 id = 0;
	int err;

	if (!verbena_agents_answer(&in->mad_hdr))
		return IB_MAD_RESULT_SUCCESS;

	err = verbena_cmd_exec(to_adapter(ibdev), VERBENA_CMD_IB_MAD, &id, in, sizeof(*in),
			       out, sizeof(*out));
	return IB_MAD_RESULT_SUCCESS | (err ? IB_MAD_RESULT_CONSUMED : IB_MAD_RESULT_REPLY);
}

static int verbena_tell_agent(struct verbena_dev *dev, u32 caps, const char *description)
{
	struct verbena_cmd_ib_port cmd = { .capabilities = cpu_to_le32(caps) };
	int err;

	lockdep_assert_held(&verbena_agent_lock);

	memcpy(cmd.description, description, sizeof(cmd.description));
	err = verbena_cmd_set(dev->adapter, VERBENA_CMD_IB_SET_PORT, 0, &cmd, sizeof(cmd));
	/* A dead adapter is no error: clients clear their capabilities while they are removed. */
	if (err && err != -EIO)
		return err;

	WRITE_ONCE(dev->port_cap_flags, caps);
	memcpy(dev->ibdev.node_desc, cmd.description, sizeof(cmd.description));
	return 0;
}

static int verbena_modify_port(struct ib_device *ibdev, u32 port_num, int mask,
			       struct ib_port_modify *modify)
{
	struct verbena_dev *dev = to_vdev(ibdev);
	u32 caps;
	int err;

	if (mask)
		return verbena_refuse(ibdev, -EOPNOTSUPP,
				      "modify_port: only the capability mask can change");

	mutex_lock(&verbena_agent_lock);
	caps = (dev->port_cap_flags | modify->set_port_cap_mask) & ~modify->clr_port_cap_mask;
	err = verbena_tell_agent(dev, caps, ibdev->node_desc);
	mutex_unlock(&verbena_agent_lock);
	return err;
}

static int verbena_modify_node(struct ib_device *ibdev, int mask, struct ib_device_modify *modify)
{
	struct verbena_dev *dev = to_vdev(ibdev);
	int err;

	if (mask != IB_DEVICE_MODIFY_NODE_DESC)
		return verbena_refuse(ibdev, -EOPNOTSUPP,
				      "modify_device: only the node description can change");

	mutex_lock(&verbena_agent_lock);
	err = verbena_tell_agent(dev, dev->port_cap_flags, modify->node_desc);
	mutex_unlock(&verbena_agent_lock);
	return err;
}

/* Brings the link up. The diagnostic tools tell nodes apart by their descriptions. */
static int verbena_ib_start(struct verbena_dev *dev)
{
	char description[IB_DEVICE_NODE_DESC_MAX] = {};
	int err;

	snprintf(description, sizeof(description), "%.48s Verbena", init_utsname()->nodename);

	mutex_lock(&verbena_agent_lock);
	err = verbena_tell_agent(dev, VERBENA_AGENT_CAPS, description);
	mutex_unlock(&verbena_agent_lock);
	return err;
}

/* The core fills ports/1/counters from the performance agent, which Ethernet ports have too. */
const struct ib_device_ops verbena_agent_ops = {
	.process_mad	= verbena_process_mad,
};

static const struct ib_device_ops verbena_ib_ops = {
	.modify_device	= verbena_modify_node,
	.modify_port	= verbena_modify_port,
};

const struct verbena_link verbena_ib_link = {
	.ops	= &verbena_ib_ops,
	.start	= verbena_ib_start,
};
