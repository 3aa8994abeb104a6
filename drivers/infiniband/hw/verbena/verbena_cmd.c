// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The command ring. */

#include <rdma/verbena_hw_paging.h>
#include <rdma/verbena_ring.h>

#include "verbena.h"
#include "verbena_trace.h"

#define VERBENA_CMD_RING_BYTES	(VERBENA_SECTION_OFFSET + sizeof(__le32))
/* Poll this long before sleeping: most commands finish sooner than an interrupt arrives. */
#define VERBENA_CMD_SPIN_NS	(150 * NSEC_PER_USEC)
/*
 * The timeout of 10 s is made of many short sleeps, so that it cannot expire while the
 * whole guest is paused. They also poll for the answer before interrupts are set up.
 */
#define VERBENA_CMD_SLEEP_MS	10
#define VERBENA_CMD_SLEEPS	1000

static int verbena_cmd_errno(u16 status)
{
	switch (status) {
	case VERBENA_CMD_OK:
		return 0;
	case VERBENA_CMD_UNKNOWN:
		return -EOPNOTSUPP;
	case VERBENA_CMD_INVALID:
		return -EINVAL;
	case VERBENA_CMD_NO_OBJECT:
		return -ENOENT;
	case VERBENA_CMD_NO_RESOURCES:
		return -ENOMEM;
	case VERBENA_CMD_BUSY:
		return -EBUSY;
	case VERBENA_CMD_BAD_STATE:
		return -ESTALE;
	case VERBENA_CMD_ADDRESS_IN_USE:
		return -EADDRINUSE;
	default:
		return -EREMOTEIO;
	}
}

static bool verbena_cmd_done(const struct verbena_cmd *cmd, u32 stamp)
{
	return verbena_load(&cmd->done) == stamp;
}

static void verbena_cmd_submit(struct verbena_adapter *adapter, struct verbena_cmd *cmd, u32 stamp)
{
	u32 done;

	verbena_store(&cmd->stamp, stamp);
	/*
	 * The adapter clears VERBENA_CMD_WATCHED, fences and reads the slot once more before it
	 * stops polling. So either it sees the stamp, or this sees that a doorbell is needed.
	 */
	verbena_fence();
	done = verbena_load(&cmd->done);
	if (done != VERBENA_CMD_WATCHED && done != stamp)
		verbena_write_reg(adapter, VERBENA_REG_CMD_DOORBELL, VERBENA_CMD_DOORBELL_RUN);
}

static bool verbena_cmd_wait(struct verbena_adapter *adapter, const struct verbena_cmd *cmd,
			     u32 stamp)
{
	u64 deadline = ktime_get_ns() + VERBENA_CMD_SPIN_NS;
	unsigned int sleeps;

	do {
		if (verbena_cmd_done(cmd, stamp))
			return true;
		cpu_relax();
	} while (ktime_get_ns() < deadline);

	if (READ_ONCE(adapter->eqs_running))
		verbena_write_reg(adapter, VERBENA_REG_CMD_DOORBELL, VERBENA_CMD_DOORBELL_NOTIFY);

	for (sleeps = 0; sleeps < VERBENA_CMD_SLEEPS; sleeps++)
		if (wait_event_timeout(adapter->cmdq.wait,
				       verbena_cmd_done(cmd, stamp) || verbena_has_died(adapter),
				       msecs_to_jiffies(VERBENA_CMD_SLEEP_MS)))
			return verbena_cmd_done(cmd, stamp);

	verbena_fail(adapter, "a command timed out");
	return false;
}

/*
 * Runs one command with @in as its body. @out is filled whenever the adapter answers, even with
 * a refusal, and @id only on success. -EIO means that there was no answer.
 */
int verbena_cmd_exec(struct verbena_adapter *adapter, u16 op, u32 *id,
		     const void *in, size_t in_len, void *out, size_t out_len)
{
	struct verbena_cmdq *cmdq = &adapter->cmdq;
	struct verbena_cmd *cmd;
	int err = -EIO;
	u32 stamp;

	if (WARN_ON_ONCE(max(in_len, out_len) > VERBENA_CMD_BODY))
		return -EINVAL;

	mutex_lock(&cmdq->lock);
	if (verbena_has_died(adapter))
		goto out;

	cmd = &cmdq->ring[cmdq->index % VERBENA_CMD_SLOTS];
	stamp = verbena_stamp(cmdq->index++);
	cmd->op = cpu_to_le16(op);
	cmd->status = 0;
	cmd->id = cpu_to_le32(*id);
	memcpy_and_pad(cmd->body, sizeof(cmd->body), in, in_len, 0);
	verbena_cmd_submit(adapter, cmd, stamp);

	if (!verbena_cmd_wait(adapter, cmd, stamp))
		goto out;

	/* Read the answer only after the word that announces it. */
	dma_rmb();
	err = verbena_cmd_errno(le16_to_cpu(READ_ONCE(cmd->status)));
	if (!err)
		*id = le32_to_cpu(READ_ONCE(cmd->id));
	if (out)
		memcpy(out, cmd->body, out_len);
out:
	mutex_unlock(&cmdq->lock);
	if (err)
		dev_dbg(adapter->bus_dev, "command %s for %u failed: %pe\n", verbena_cmd_name(op),
			*id, ERR_PTR(err));
	trace_verbena_cmd(adapter, op, *id, err);
	return err;
}

/* The caller may free the object's memory afterwards: an adapter that refuses is fenced. */
void verbena_cmd_destroy(struct verbena_adapter *adapter, u16 op, u32 id)
{
	if (verbena_cmd_set(adapter, op, id, NULL, 0))
		verbena_fail(adapter, "adapter refused to destroy an object");
}

void verbena_cmdq_enable(struct verbena_adapter *adapter)
{
	struct verbena_cmdq *cmdq = &adapter->cmdq;

	mutex_lock(&cmdq->lock);
	memset(cmdq->ring, 0, VERBENA_CMD_RING_BYTES);
	cmdq->index = VERBENA_RING_START;
	verbena_write_reg(adapter, VERBENA_REG_CMD_RING_LO, lower_32_bits(cmdq->dma));
	verbena_write_reg(adapter, VERBENA_REG_CMD_RING_HI, upper_32_bits(cmdq->dma));
	verbena_write_reg(adapter, VERBENA_REG_CONTROL, VERBENA_CONTROL_ENABLE);
	mutex_unlock(&cmdq->lock);
}

int verbena_cmdq_init(struct verbena_adapter *adapter)
{
	struct verbena_cmdq *cmdq = &adapter->cmdq;

	mutex_init(&cmdq->lock);
	init_waitqueue_head(&cmdq->wait);
	cmdq->ring = dmam_alloc_coherent(adapter->bus_dev, VERBENA_CMD_RING_BYTES, &cmdq->dma,
					 GFP_KERNEL);
	return cmdq->ring ? 0 : -ENOMEM;
}
