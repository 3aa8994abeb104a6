// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Data center bridging. The DSCP map goes to the adapter. The other settings are only kept,
 * for the scripts that prepare a host for lossless RoCE: the link has no queues to configure.
 * The RTNL protects all of them.
 */

#include "verbena_netdev.h"

static struct verbena_dcb *verbena_dcb(struct net_device *netdev)
{
	return &((struct verbena_net *)netdev_priv(netdev))->dcb;
}

static int verbena_get_ets(struct net_device *netdev, struct ieee_ets *ets)
{
	*ets = verbena_dcb(netdev)->ets;
	ets->ets_cap = IEEE_8021QAZ_MAX_TCS;
	return 0;
}

static int verbena_set_ets(struct net_device *netdev, struct ieee_ets *ets)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(ets->prio_tc); i++)
		if (ets->prio_tc[i] >= IEEE_8021QAZ_MAX_TCS)
			return -EINVAL;

	verbena_dcb(netdev)->ets = *ets;
	return 0;
}

static int verbena_get_pfc(struct net_device *netdev, struct ieee_pfc *pfc)
{
	*pfc = verbena_dcb(netdev)->pfc;
	pfc->pfc_cap = IEEE_8021QAZ_MAX_TCS;
	return 0;
}

static int verbena_set_pfc(struct net_device *netdev, struct ieee_pfc *pfc)
{
	/* The rest of the structure is counters of pause frames. */
	verbena_dcb(netdev)->pfc = (struct ieee_pfc) {
		.pfc_en = pfc->pfc_en,
		.mbc = pfc->mbc,
		.delay = pfc->delay,
	};
	return 0;
}

static int verbena_get_maxrate(struct net_device *netdev, struct ieee_maxrate *maxrate)
{
	*maxrate = verbena_dcb(netdev)->maxrate;
	return 0;
}

static int verbena_set_maxrate(struct net_device *netdev, struct ieee_maxrate *maxrate)
{
	verbena_dcb(netdev)->maxrate = *maxrate;
	return 0;
}

static int verbena_get_buffer(struct net_device *netdev, struct dcbnl_buffer *buffer)
{
	*buffer = verbena_dcb(netdev)->buffer;
	return 0;
}

static int verbena_set_buffer(struct net_device *netdev, struct dcbnl_buffer *buffer)
{
	verbena_dcb(netdev)->buffer = *buffer;
	return 0;
}

static u8 verbena_get_dcbx(struct net_device *netdev)
{
	return DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE;
}

/* The adapter has no LLDP agent, so the host's mode is the only one. Returns 0 for success. */
static u8 verbena_set_dcbx(struct net_device *netdev, u8 mode)
{
	return mode & ~verbena_get_dcbx(netdev) ? 1 : 0;
}

/* A DSCP that has several entries takes the highest priority. */
int verbena_dcb_apply(struct verbena_net *net)
{
	struct dcb_ieee_app_dscp_map entries;
	struct verbena_cmd_dscp_map cmd;
	int dscp;

	if (!(net->adapter->features & VERBENA_FEATURE_DSCP_MAP))
		return 0;

	dcb_ieee_getapp_dscp_prio_mask_map(net->netdev, &entries);
	for (dscp = 0; dscp < VERBENA_DSCPS; dscp++)
		cmd.priorities[dscp] = entries.map[dscp] ? __fls(entries.map[dscp]) :
							   VERBENA_PRIORITIES;
	return verbena_net_set(net, VERBENA_CMD_SET_DSCP_MAP, &cmd, sizeof(cmd));
}

static int verbena_set_app(struct net_device *netdev, struct dcb_app *app)
{
	struct verbena_net *net = netdev_priv(netdev);
	int err;

	if (app->priority >= VERBENA_PRIORITIES)
		return -EINVAL;
	if (app->selector == IEEE_8021QAZ_APP_SEL_DSCP) {
		if (app->protocol >= VERBENA_DSCPS)
			return -EINVAL;
		if (!(net->adapter->features & VERBENA_FEATURE_DSCP_MAP))
			return -EOPNOTSUPP;
	}

	err = dcb_ieee_setapp(netdev, app);
	if (err)
		return err;

	err = verbena_dcb_apply(net);
	if (err)
		dcb_ieee_delapp(netdev, app);
	return err;
}

static int verbena_del_app(struct net_device *netdev, struct dcb_app *app)
{
	int err;

	err = dcb_ieee_delapp(netdev, app);
	if (err)
		return err;

	return verbena_dcb_apply(netdev_priv(netdev));
}

static const struct dcbnl_rtnl_ops verbena_dcb_ops = {
	.ieee_getets		= verbena_get_ets,
	.ieee_setets		= verbena_set_ets,
	.ieee_getpfc		= verbena_get_pfc,
	.ieee_setpfc		= verbena_set_pfc,
	.ieee_getmaxrate	= verbena_get_maxrate,
	.ieee_setmaxrate	= verbena_set_maxrate,
	.ieee_setapp		= verbena_set_app,
	.ieee_delapp		= verbena_del_app,
	.dcbnl_getbuffer	= verbena_get_buffer,
	.dcbnl_setbuffer	= verbena_set_buffer,
	.getdcbx		= verbena_get_dcbx,
	.setdcbx		= verbena_set_dcbx,
};

void verbena_dcb_init(struct verbena_net *net)
{
	net->netdev->dcbnl_ops = &verbena_dcb_ops;
}
