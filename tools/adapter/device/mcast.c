// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "device/mcast.h"

struct mcast_group *mcast_find(const struct device *dev, const u8 *gid)
{
	struct mcast_group *group;

	list_for_each_entry(group, &dev->mcast_groups, node)
		if (!memcmp(group->gid, gid, sizeof(group->gid)))
			break;
	return group;
}

static struct qp **find_member(struct mcast_group *group, const struct qp *qp)
{
	for (u32 i = 0; i < group->count; i++)
		if (group->qps[i] == qp)
			return &group->qps[i];
	return NULL;
}

static struct mcast_group *group_create(struct device *dev, const u8 *gid, u32 context)
{
	struct mcast_group *group;

	if (!device_has_room(context, dev->num_mcast_groups,
			     dev->config.card->limits[CARD_MAX_MCAST_GRP], DEVICE_MAX_MCAST_GROUPS))
		return NULL;
	group = device_alloc(dev, sizeof(*group));
	if (!group)
		return NULL;
	memcpy(group->gid, gid, sizeof(group->gid));
	list_add_tail(&group->node, &dev->mcast_groups);
	dev->num_mcast_groups++;
	return group;
}

enum verbena_cmd_status mcast_attach_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct qp *qp = qp_find(dev, le32toh(cmd->id));
	struct mcast_group *group;

	if (!qp)
		return VERBENA_CMD_NO_OBJECT;
	if (qp->type != VERBENA_QP_UD)
		return VERBENA_CMD_INVALID;
	group = mcast_find(dev, cmd->mcast.gid) ?: group_create(dev, cmd->mcast.gid, qp->context);
	if (group && find_member(group, qp))
		return VERBENA_CMD_OK;
	if (!group || !device_has_room(qp->context, group->count,
				       dev->config.card->limits[CARD_MAX_MCAST_QP_ATTACH],
				       DEVICE_MAX_MCAST_QPS))
		return VERBENA_CMD_NO_RESOURCES;
	group->qps[group->count++] = qp;
	qp->mcast_groups++;
	return VERBENA_CMD_OK;
}

static bool detach(struct mcast_group *group, struct qp *qp)
{
	struct qp **member = find_member(group, qp);

	if (!member)
		return false;
	*member = group->qps[--group->count];
	qp->mcast_groups--;
	if (!group->count) {
		list_del(&group->node);
		qp->dev->num_mcast_groups--;
		device_free(qp->dev, group, sizeof(*group));
	}
	return true;
}

enum verbena_cmd_status mcast_detach_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct mcast_group *group = mcast_find(dev, cmd->mcast.gid);
	struct qp *qp = qp_find(dev, le32toh(cmd->id));

	if (!qp)
		return VERBENA_CMD_NO_OBJECT;
	return group && detach(group, qp) ? VERBENA_CMD_OK : VERBENA_CMD_INVALID;
}

void mcast_detach_all(struct qp *qp)
{
	struct mcast_group *group, *next;

	list_for_each_entry_safe(group, next, &qp->dev->mcast_groups, node) {
		if (!qp->mcast_groups)
			break;
		detach(group, qp);
	}
}
