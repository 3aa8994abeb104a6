// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands that make and destroy memory regions and windows. */
#include "device/key.h"

/* An implicit region covers all of a process's addresses. */
#define MAX_ON_DEMAND_SIZE BIT_ULL(57)

static struct mr *mr_of_cmd(struct device *dev, const struct verbena_cmd *cmd)
{
	return mr_find(dev, le32toh(cmd->id));
}

static bool is_on_demand(const struct verbena_cmd_mr *hw)
{
	return le32toh(hw->access) & VERBENA_ACCESS_ON_DEMAND;
}

static bool region_buffer(struct buffer *buf, const struct verbena_cmd_mr *hw)
{
	return is_on_demand(hw) ? buffer_init_on_demand(buf, &hw->buf) : buffer_init(buf, &hw->buf);
}

static bool region_is_sound(const struct verbena_cmd_mr *hw)
{
	u64 limit = is_on_demand(hw) ? MAX_ON_DEMAND_SIZE : DEVICE_MAX_MR_SIZE;
	u64 length = le64toh(hw->length);
	struct buffer buf;

	return region_buffer(&buf, hw) && (!buf.levels || length <= limit) &&
	       (!length || length - 1 <= UINT64_MAX - le64toh(hw->iova));
}

static void region_set(struct device *dev, struct mr *mr, const struct verbena_cmd_mr *hw)
{
	if (mr->buf.paging)
		dev->paging.regions--;
	region_buffer(&mr->buf, hw);
	if (mr->buf.paging) {
		dev->paging.regions++;
		mr->resident = mr->buf;
		mr->resident.paging = BUFFER_RESIDENT;
	}
	mr->pd = le32toh(hw->pd);
	mr->access = le32toh(hw->access);
	mr->iova = mr->access & VERBENA_ACCESS_ZERO_BASED ? 0 : le64toh(hw->iova);
	mr->length = le64toh(hw->length);
	mr->valid = true;
}

/* Every storage consumer in the kernel makes such MRs before its first request. */
static bool prepare_fast_reg(struct device *dev, struct mr *mr, const struct verbena_cmd_mr *hw)
{
	bus_expect_storage(&dev->bus);
	return key_grow_table(dev, mr, min_t(u64, le64toh(hw->length), VERBENA_MAX_FAST_REG_PAGES));
}

enum verbena_cmd_status mr_create_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	bool plain = cmd->mr.type == VERBENA_MR_PLAIN;
	struct mr *mr;

	if (cmd->mr.type > VERBENA_MR_WINDOW2 || (plain && !region_is_sound(&cmd->mr)))
		return VERBENA_CMD_INVALID;
	mr = device_new_object(dev, &dev->mrs, sizeof(*mr));
	if (!mr)
		return VERBENA_CMD_NO_RESOURCES;
	if (cmd->mr.type == VERBENA_MR_FAST_REG && !prepare_fast_reg(dev, mr, &cmd->mr)) {
		device_delete_object(dev, &dev->mrs, &mr->object, sizeof(*mr));
		return VERBENA_CMD_NO_RESOURCES;
	}

	mr->key = mr->object.id << VERBENA_KEY_SHIFT;
	mr->type = cmd->mr.type;
	mr->pd = le32toh(cmd->mr.pd);
	if (plain)
		region_set(dev, mr, &cmd->mr);
	cmd->id = htole32(mr->key);
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status mr_modify_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct mr *mr = mr_of_cmd(dev, cmd);

	if (!mr)
		return VERBENA_CMD_NO_OBJECT;
	if (mr->type != VERBENA_MR_PLAIN || !region_is_sound(&cmd->mr))
		return VERBENA_CMD_INVALID;
	if (mr->windows)
		return VERBENA_CMD_BUSY;
	region_set(dev, mr, &cmd->mr);
	return VERBENA_CMD_OK;
}

static void mr_destroy(struct device *dev, struct mr *mr)
{
	if (mr->buf.paging)
		dev->paging.regions--;
	device_free(dev, mr->table, mr->table_size * sizeof(*mr->table));
	device_delete_object(dev, &dev->mrs, &mr->object, sizeof(*mr));
}

enum verbena_cmd_status mr_destroy_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct mr *mr = mr_of_cmd(dev, cmd);

	if (!mr)
		return VERBENA_CMD_NO_OBJECT;
	if (mr->windows)
		return VERBENA_CMD_BUSY;
	window_unbind(mr);
	mr_destroy(dev, mr);
	return VERBENA_CMD_OK;
}

bool mr_destroy_any(struct device *dev)
{
	struct mr *mr = (struct mr *)table_any(&dev->mrs);

	if (!mr)
		return false;
	mr_destroy(dev, mr);
	return true;
}
