// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "device/address.h"
#include "device/command.h"
#include "device/cq.h"
#include "device/mcast.h"
#include "device/paging.h"
#include "device/report.h"

static enum verbena_cmd_status device_query_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	cmd->device = (struct verbena_cmd_device){
		.transport = dev->config.transport,
		.clock = htole64(device_clock()),
		.num_counters = htole32(VERBENA_COUNTERS),
		.firmware = htole32(DEVICE_FIRMWARE),
	};
	card_describe(dev->config.card, &cmd->device);
	memcpy(cmd->device.guid, dev->config.guid, sizeof(cmd->device.guid));
	memcpy(cmd->device.mac, dev->config.mac, sizeof(cmd->device.mac));
	return VERBENA_CMD_OK;
}

static enum verbena_cmd_status counters_query_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	u64 counter = le32toh(cmd->id);

	for (unsigned int i = 0; i < VERBENA_COUNTERS_PER_CMD; i++, counter++)
		cmd->counters[i] = counter < VERBENA_COUNTERS ?
				   htole64(dev->stats.counters[counter]) : 0;
	return VERBENA_CMD_OK;
}

#define COMMAND(op, handler) [VERBENA_CMD_##op] = { #op, handler }

static const struct {
	const char *name;
	enum verbena_cmd_status (*run)(struct device *dev, struct verbena_cmd *cmd);
} commands[] = {
	COMMAND(QUERY_DEVICE, device_query_cmd),
	COMMAND(QUERY_PORT, port_query_cmd),
	COMMAND(QUERY_COUNTERS, counters_query_cmd),
	COMMAND(SET_ETHERNET, ethernet_set_cmd),
	COMMAND(SET_GID, gid_set_cmd),
	COMMAND(CLEAR_GID, gid_clear_cmd),
	COMMAND(CREATE_EQ, eq_create),
	COMMAND(CREATE_CQ, cq_create_cmd),
	COMMAND(MODERATE_CQ, cq_moderate_cmd),
	COMMAND(RESIZE_CQ, cq_resize_cmd),
	COMMAND(DESTROY_CQ, cq_destroy_cmd),
	COMMAND(CREATE_MR, mr_create_cmd),
	COMMAND(MODIFY_MR, mr_modify_cmd),
	COMMAND(DESTROY_MR, mr_destroy_cmd),
	COMMAND(CREATE_SRQ, srq_create_cmd),
	COMMAND(ARM_SRQ, srq_arm_cmd),
	COMMAND(RESIZE_SRQ, srq_resize_cmd),
	COMMAND(QUERY_SRQ, srq_query_cmd),
	COMMAND(DESTROY_SRQ, srq_destroy_cmd),
	COMMAND(CREATE_QP, qp_create_cmd),
	COMMAND(MODIFY_QP, qp_modify_cmd),
	COMMAND(QUERY_QP, qp_query_cmd),
	COMMAND(DESTROY_QP, qp_destroy_cmd),
	COMMAND(ATTACH_MCAST, mcast_attach_cmd),
	COMMAND(DETACH_MCAST, mcast_detach_cmd),
	COMMAND(REPORT, report_cmd),
	COMMAND(FETCH_REPORT, report_fetch_cmd),
	COMMAND(FETCH_FAULTS, faults_fetch_cmd),
	COMMAND(RESOLVE_FAULT, fault_resolve_cmd),
};

static enum verbena_cmd_status execute(struct device *dev, struct verbena_cmd *cmd)
{
	unsigned int op = le16toh(cmd->op);
	u32 qpn = op == VERBENA_CMD_MODIFY_QP ? le32toh(cmd->id) : NO_QPN;
	bool known = op < ARRAY_SIZE(commands) && commands[op].run;
	enum verbena_cmd_status status = device_inject(dev, INJECT_COMMAND, qpn, op);
	enum reason reason = status ? REASON_INJECTED : REASON_COMMAND_FAILED;

	dev->stats.counters[VERBENA_CNT_COMMANDS]++;
	if (!dev->running)
		return VERBENA_CMD_FAILED;
	/* A link's commands can fail in normal use, so they record their own failures. */
	if (!status && op >= VERBENA_CMD_LINK_FIRST)
		return dev->link_ops->command(dev, cmd);
	if (!status)
		status = known ? commands[op].run(dev, cmd) : VERBENA_CMD_UNKNOWN;
	if (status)
		stats_failure(&dev->stats, known ? commands[op].name : "command", OUTCOME_REFUSED,
			      reason, qpn);
	return status;
}

static struct verbena_cmd *next_slot(struct device *dev)
{
	u64 addr = dev->cmd_ring + dev->cmd_index % VERBENA_CMD_SLOTS * sizeof(struct verbena_cmd);
	struct verbena_cmd *slot = dma_translate_whole(&dev->bus.dma, addr, sizeof(*slot), true);

	if (!slot)
		device_fail(dev, "the command ring is not mapped for DMA");
	return slot;
}

static void run(struct device *dev, struct verbena_cmd *slot)
{
	struct verbena_cmd cmd = *slot;

	/* The guest can still change the slot, so only the copy is checked and used. */
	barrier();
	cmd.status = htole16(execute(dev, &cmd));
	if (!dev->running)
		return;
	slot->status = cmd.status;
	slot->id = cmd.id;
	memcpy(slot->body, cmd.body, sizeof(cmd.body));
	__atomic_store_n(&slot->done, htole32(verbena_stamp(dev->cmd_index++)), __ATOMIC_RELEASE);
}

bool command_run(struct device *dev, bool last_check)
{
	struct verbena_cmd *slot = next_slot(dev);
	__le32 mark = htole32(last_check ? 0 : VERBENA_CMD_WATCHED);

	if (!slot)
		return false;
	/* Store only a change: every store takes the cache line away from the driver. */
	if (READ_ONCE(slot->done) != mark)
		WRITE_ONCE(slot->done, mark);
	/* Either the check below sees a new command, or the driver sees no mark and rings. */
	if (last_check)
		full_fence();
	if (entry_is_valid(slot, dev->cmd_index)) {
		run(dev, slot);
		return true;
	}

	dev->polling_commands = !last_check;
	if (dev->command_event_due)
		device_raise(dev, VERBENA_EV_COMMAND);
	dev->command_event_due = false;
	return false;
}
