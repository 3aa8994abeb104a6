// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What is different for a soft device, one that "rdma link add" has made: it borrows an
 * interface, processes ring its doorbell with a system call, and the user can delete it.
 */

#include <linux/if_vlan.h>
#include <rdma/uverbs_ioctl.h>
#include <rdma/uverbs_std_types.h>

#include "verbena_workarounds.h"

#define UVERBS_MODULE_NAME verbena
#include <rdma/uverbs_named_ioctl.h>

/* Tells the adapter the interface's state, and learns whether the adapter has the port down. */
int verbena_soft_configure(struct verbena_adapter *adapter)
{
	struct net_device *netdev = adapter->netdev;
	struct verbena_cmd_ethernet cmd = {
		.mtu = cpu_to_le16(clamp_t(unsigned int, READ_ONCE(netdev->mtu), ETH_MIN_MTU,
					   VERBENA_MAX_ETH_MTU)),
	};
	struct verbena_cmd_port port;
	int err;

	err = verbena_cmd_query(adapter, VERBENA_CMD_QUERY_PORT, 0, &port, sizeof(port));
	if (err)
		return err;
	WRITE_ONCE(adapter->taken_down, port.state != VERBENA_PORT_ACTIVE);

	if (netif_running(netdev) && netif_carrier_ok(netdev))
		cmd.flags = VERBENA_ETH_UP;
	return verbena_cmd_set(adapter, VERBENA_CMD_SET_ETHERNET, 0, &cmd, sizeof(cmd));
}

/*
 * The core gives a VLAN's addresses only to a device on the real interface below it. So a link on
 * a VLAN names that one as its port's, and takes only some of the GIDs that it is then offered.
 */
struct net_device *verbena_port_netdev(struct verbena_adapter *adapter)
{
	struct net_device *netdev = adapter->netdev;

	return netdev && is_vlan_dev(netdev) ? vlan_dev_real_dev(netdev) : netdev;
}

bool verbena_takes_gid(struct verbena_adapter *adapter, const struct ib_gid_attr *attr)
{
	struct net_device *owner;
	bool takes;

	/* Entry 0 is the default GID, which rdma_cm and many programs expect to find. */
	if (!is_vlan_dev(adapter->netdev) || !attr->index)
		return true;

	rcu_read_lock();
	owner = rcu_dereference(attr->ndev);
	takes = owner == adapter->netdev || netdev_has_upper_dev_all_rcu(adapter->netdev, owner);
	rcu_read_unlock();
	return takes;
}

/*
 * The core calls this as it frees the device, which it does at the end of unregistration.
 * The driver holds a reference, so the memory lasts until verbena_dev_free().
 */
static void verbena_dealloc_driver(struct ib_device *ibdev)
{
	struct verbena_dev *dev = to_vdev(ibdev);

	verbena_await_pds(dev);
	dev->deallocated = true;
	/* Unless the driver itself is removing the device, "rdma link delete" is. */
	if (current != READ_ONCE(dev->consumers.remover))
		dev->adapter->bus->link_deleted(dev->adapter);
}

#ifdef HAVE_NETDEV_PORT_EVENTS
/* Empty: the adapter too can take the port down, so the driver reports every change itself. */
static void verbena_report_port_event(struct ib_device *ibdev, struct net_device *netdev,
				      unsigned long event)
{
}
#endif /* HAVE_NETDEV_PORT_EVENTS */

static const struct ib_device_ops verbena_soft_ops = {
	.dealloc_driver		= verbena_dealloc_driver,
#ifdef HAVE_NETDEV_PORT_EVENTS
	.report_port_event	= verbena_report_port_event,
#endif /* HAVE_NETDEV_PORT_EVENTS */
};

static int UVERBS_HANDLER(VERBENA_IB_METHOD_DOORBELL)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *ibctx = ib_uverbs_get_ucontext(attrs);
	struct verbena_adapter *adapter;
	u32 qpn;
	int err;

	if (IS_ERR(ibctx))
		return PTR_ERR(ibctx);

	err = uverbs_copy_from(&qpn, attrs, VERBENA_IB_ATTR_DOORBELL_QPN);
	if (err)
		return err;

	adapter = to_adapter(ibctx->device);
	return adapter->bus->ring_user_doorbell(adapter, to_vctx(ibctx)->id, qpn);
}

DECLARE_UVERBS_NAMED_METHOD(VERBENA_IB_METHOD_DOORBELL,
			    UVERBS_ATTR_PTR_IN(VERBENA_IB_ATTR_DOORBELL_QPN, UVERBS_ATTR_TYPE(u32),
					       UA_MANDATORY));

ADD_UVERBS_METHODS(verbena_doorbell_methods, UVERBS_OBJECT_DEVICE,
		   &UVERBS_METHOD(VERBENA_IB_METHOD_DOORBELL));

static const struct uapi_definition verbena_soft_defs[] = {
	UAPI_DEF_CHAIN(verbena_uapi_defs),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &verbena_doorbell_methods),
	{}
};

void verbena_soft_describe(struct verbena_dev *dev)
{
	dev->ibdev.driver_def = verbena_soft_defs;
	ib_set_device_ops(&dev->ibdev, &verbena_soft_ops);
}
