// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Flow rules, which choose the frames that a raw QP receives. */

#include <linux/bitfield.h>
#include <linux/etherdevice.h>
#include <linux/in6.h>
#include <net/ipv6.h>

#include "verbena_verbs.h"

/* IPv4's three flags, as they are in its header. */
#define VERBENA_IP_MORE_FRAGMENTS	BIT(0)
#define VERBENA_IP_DONT_FRAGMENT	BIT(1)

struct verbena_flow {
	struct ib_flow ibflow;
	u32 id;
};

/* Each of these four copies a filter, which is a spec's value or its mask. */
static void verbena_copy_eth(struct verbena_flow_fields *to, const struct ib_flow_eth_filter *from)
{
	memcpy(to->dmac, from->dst_mac, ETH_ALEN);
	memcpy(to->smac, from->src_mac, ETH_ALEN);
	to->ether_type = from->ether_type;
	to->vlan_tag = from->vlan_tag;
}

static void verbena_copy_ipv4(struct verbena_flow_fields *to,
			      const struct ib_flow_ipv4_filter *from)
{
	memcpy(to->src_ip, &from->src_ip, sizeof(from->src_ip));
	memcpy(to->dst_ip, &from->dst_ip, sizeof(from->dst_ip));
	to->protocol = from->proto;
	to->tos = from->tos;
	to->ttl = from->ttl;
	if (from->flags & IB_IPV4_DONT_FRAG)
		to->ip_flags |= VERBENA_IP_DONT_FRAGMENT;
	if (from->flags & IB_IPV4_MORE_FRAG)
		to->ip_flags |= VERBENA_IP_MORE_FRAGMENTS;
}

static void verbena_copy_ipv6(struct verbena_flow_fields *to,
			      const struct ib_flow_ipv6_filter *from)
{
	memcpy(to->src_ip, from->src_ip, sizeof(to->src_ip));
	memcpy(to->dst_ip, from->dst_ip, sizeof(to->dst_ip));
	to->flow_label = from->flow_label & IPV6_FLOWLABEL_MASK;
	to->protocol = from->next_hdr;
	to->tos = from->traffic_class;
	to->ttl = from->hop_limit;
}

static void verbena_copy_ports(struct verbena_flow_fields *to,
			       const struct ib_flow_tcp_udp_filter *from)
{
	to->src_port = from->src_port;
	to->dst_port = from->dst_port;
}

static int verbena_add_spec(struct verbena_cmd_flow *cmd, const union ib_flow_spec *spec)
{
	switch ((u32)spec->type) {
	case IB_FLOW_SPEC_ETH:
		verbena_copy_eth(&cmd->value, &spec->eth.val);
		verbena_copy_eth(&cmd->mask, &spec->eth.mask);
		if (spec->eth.mask.vlan_tag)
			cmd->mask.layers |= VERBENA_FLOW_VLAN;
		return 0;
	case IB_FLOW_SPEC_IPV4:
		verbena_copy_ipv4(&cmd->value, &spec->ipv4.val);
		verbena_copy_ipv4(&cmd->mask, &spec->ipv4.mask);
		cmd->mask.layers |= VERBENA_FLOW_IPV4;
		return 0;
	case IB_FLOW_SPEC_IPV6:
		verbena_copy_ipv6(&cmd->value, &spec->ipv6.val);
		verbena_copy_ipv6(&cmd->mask, &spec->ipv6.mask);
		cmd->mask.layers |= VERBENA_FLOW_IPV6;
		return 0;
	case IB_FLOW_SPEC_TCP:
	case IB_FLOW_SPEC_UDP:
		verbena_copy_ports(&cmd->value, &spec->tcp_udp.val);
		verbena_copy_ports(&cmd->mask, &spec->tcp_udp.mask);
		cmd->mask.layers |= spec->type == IB_FLOW_SPEC_TCP ? VERBENA_FLOW_TCP :
								     VERBENA_FLOW_UDP;
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

static int verbena_add_specs(struct ib_device *ibdev, struct verbena_cmd_flow *cmd,
			     const struct ib_flow_attr *attr)
{
	const union ib_flow_spec *spec = attr->flows;
	unsigned long layers_seen = 0;
	unsigned int layer;
	int i;

	for (i = 0; i < attr->num_of_specs; i++, spec = (const void *)spec + spec->size) {
		if (verbena_add_spec(cmd, spec))
			return verbena_refuse(ibdev, -EOPNOTSUPP,
					      "create_flow: specs of type %#x are not supported",
					      spec->type);
		layer = FIELD_GET(IB_FLOW_SPEC_LAYER_MASK, spec->type);
		if (__test_and_set_bit(layer, &layers_seen))
			return verbena_refuse(ibdev, -EINVAL,
					      "create_flow: two specs are for one layer");
	}
	cmd->value.layers = cmd->mask.layers;
	return 0;
}

static int verbena_set_flow_type(struct ib_device *ibdev, struct verbena_cmd_flow *cmd,
				 const struct ib_flow_attr *attr)
{
	if (attr->flags & ~IB_FLOW_ATTR_FLAGS_DONT_TRAP)
		return verbena_refuse(ibdev, -EOPNOTSUPP, "create_flow: unsupported flags in %#x",
				      attr->flags);
	if (attr->flags)
		cmd->flags = VERBENA_FLOW_DONT_TRAP;
	cmd->priority = cpu_to_le16(attr->priority);

	switch (attr->type) {
	case IB_FLOW_ATTR_NORMAL:
		cmd->type = VERBENA_FLOW_NORMAL;
		return 0;
	case IB_FLOW_ATTR_MC_DEFAULT:
		/* The group bit of the destination address. */
		cmd->value.dmac[0] |= 1;
		cmd->mask.dmac[0] |= 1;
		fallthrough;
	case IB_FLOW_ATTR_ALL_DEFAULT:
		cmd->type = VERBENA_FLOW_DEFAULT;
		return 0;
	case IB_FLOW_ATTR_SNIFFER:
		cmd->type = VERBENA_FLOW_SNIFFER;
		return 0;
	default:
		return verbena_refuse(ibdev, -EINVAL, "create_flow: there is no type %u",
				      attr->type);
	}
}

static struct ib_flow *verbena_create_flow(struct ib_qp *ibqp, struct ib_flow_attr *attr,
					   struct ib_udata *udata)
{
	struct ib_device *ibdev = ibqp->device;
	struct verbena_qp *qp = to_vqp(ibqp);
	struct verbena_cmd_flow cmd = {};
	struct verbena_flow *flow;
	int err;

	if (qp->type != VERBENA_QP_RAW)
		return ERR_PTR(verbena_refuse(ibdev, -EOPNOTSUPP,
					      "create_flow: only raw QPs take flow rules"));

	err = ib_no_udata_io(udata);
	if (err)
		return ERR_PTR(err);

	err = verbena_add_specs(ibdev, &cmd, attr);
	if (err)
		return ERR_PTR(err);

	err = verbena_set_flow_type(ibdev, &cmd, attr);
	if (err)
		return ERR_PTR(err);

	if (qp->rss)
		cmd.to = *qp->rss;
	else
		cmd.to.qpns[0] = cpu_to_le32(ibqp->qp_num);

	flow = kzalloc_obj(*flow);
	if (!flow)
		return ERR_PTR(-ENOMEM);

	err = verbena_cmd_exec(to_adapter(ibdev), VERBENA_CMD_CREATE_FLOW, &flow->id, &cmd,
			       sizeof(cmd), NULL, 0);
	if (err) {
		kfree(flow);
		return ERR_PTR(err);
	}
	return &flow->ibflow;
}

static int verbena_destroy_flow(struct ib_flow *ibflow)
{
	struct verbena_flow *flow = container_of(ibflow, struct verbena_flow, ibflow);

	verbena_cmd_destroy(to_adapter(ibflow->device), VERBENA_CMD_DESTROY_FLOW, flow->id);
	kfree(flow);
	return 0;
}

const struct ib_device_ops verbena_flow_ops = {
	.create_flow	= verbena_create_flow,
	.destroy_flow	= verbena_destroy_flow,
};
