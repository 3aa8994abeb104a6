// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the kernel's own protocols put in a reject's private data. Its length is
 * padded on InfiniBand and RoCE, so only the contents can tell the format.
 */

#include <linux/nvme.h>
#include <linux/nvme-rdma.h>
#include <linux/unaligned.h>
#include <scsi/srp.h>

#include "reject.h"

/* A table ends with the row for all other statuses, whose own status is 0. */
struct protocol_status {
	int status;
	int error;
	bool retry;
	const char *msg;
};

struct protocol {
	const char *name;
	/* Returns 0 if the data is in another format, or holds no status. */
	int (*read_status)(const struct verbena_cm_data *data);
	const struct protocol_status *statuses;
};

static const struct protocol_status nvme_statuses[] = {
	{ NVME_RDMA_CM_INVALID_LEN, -EPROTO, false, "the request's private data is too short" },
	{ NVME_RDMA_CM_INVALID_RECFMT, -EPROTO, false, "the request's record format is unknown" },
	{ NVME_RDMA_CM_INVALID_QID, -EINVAL, false, "the target has no such queue ID" },
	{ NVME_RDMA_CM_INVALID_HSQSIZE, -EINVAL, false, "the host's send queue size is refused" },
	{ NVME_RDMA_CM_INVALID_HRQSIZE, -EINVAL, false,
	  "the host's receive queue size is refused" },
	{ NVME_RDMA_CM_NO_RSC, -ENOBUFS, true, "the target is out of resources" },
	{ NVME_RDMA_CM_INVALID_IRD, -EINVAL, false, "the inbound read depth is refused" },
	{ NVME_RDMA_CM_INVALID_ORD, -EINVAL, false, "the outbound read depth is refused" },
	{ NVME_RDMA_CM_INVALID_CNTLID, -EINVAL, false, "the target has no such controller ID" },
	{ 0, -ECONNREFUSED, false, "unknown status" },
};

static int nvme_read_status(const struct verbena_cm_data *data)
{
	const struct nvme_rdma_cm_rej *rej = (const void *)data->bytes;

	if (data->len < sizeof(*rej) || le16_to_cpu(rej->recfmt) != NVME_RDMA_CM_FMT_1_0)
		return 0;
	return le16_to_cpu(rej->sts);
}

static const struct protocol_status srp_statuses[] = {
	{ SRP_LOGIN_REJ_UNABLE_ESTABLISH_CHANNEL, -ECONNREFUSED, false,
	  "the target would not open a channel" },
	{ SRP_LOGIN_REJ_INSUFFICIENT_RESOURCES, -ENOBUFS, true,
	  "the target is out of resources, or its port is disabled" },
	{ SRP_LOGIN_REJ_REQ_IT_IU_LENGTH_TOO_LARGE, -EMSGSIZE, false,
	  "the initiator's information units are too large" },
	{ SRP_LOGIN_REJ_UNABLE_ASSOCIATE_CHANNEL, -ENXIO, false,
	  "the target port identifier is not this target's" },
	{ SRP_LOGIN_REJ_UNSUPPORTED_DESCRIPTOR_FMT, -EOPNOTSUPP, false,
	  "the target lacks a required buffer format" },
	{ SRP_LOGIN_REJ_MULTI_CHANNEL_UNSUPPORTED, -EOPNOTSUPP, false,
	  "the target allows only one channel" },
	{ SRP_LOGIN_REJ_CHANNEL_LIMIT_REACHED, -EUSERS, false,
	  "the channel limit is reached, or the initiator has no ACL" },
	{ 0, -ECONNREFUSED, false, "unknown reason" },
};

static int srp_read_status(const struct verbena_cm_data *data)
{
	const struct srp_login_rej *rej = (const void *)data->bytes;

	if (data->len < offsetofend(struct srp_login_rej, reason) || rej->opcode != SRP_LOGIN_REJ)
		return 0;
	return be32_to_cpu(rej->reason);
}

/* The start of RTRS's connection response, whose own header is private. */
struct rtrs_reject {
	__le16 magic;
	__le16 version;
	__le16 error;
};

#define RTRS_REJECT_MAGIC	0x1bbd

static const struct protocol_status rtrs_statuses[] = {
	{ -EBUSY, -EBUSY, true, "the server is still closing an earlier session" },
	{ -EEXIST, -EEXIST, false, "the server already has this path" },
	{ -ENOMEM, -ENOBUFS, true, "the server is out of memory" },
	{ -ECONNRESET, -EPROTO, false, "the server found the request malformed or out of turn" },
	{ 0, -ECONNREFUSED, false, "the server failed with this errno" },
};

static int rtrs_read_status(const struct verbena_cm_data *data)
{
	const struct rtrs_reject *rej = (const void *)data->bytes;

	if (data->len < sizeof(*rej) || le16_to_cpu(rej->magic) != RTRS_REJECT_MAGIC)
		return 0;
	return (s16)le16_to_cpu(rej->error);
}

#define RDS_REJECT_INCOMPATIBLE	1

static const struct protocol_status rds_statuses[] = {
	/* RDS also sends this when both sides connect at once, and then retries. */
	{ RDS_REJECT_INCOMPATIBLE, -EPROTONOSUPPORT, true,
	  "the versions are incompatible, or both sides connected at once" },
	{ -ENOMEM, -ENOBUFS, true, "the peer is out of memory" },
	{ 0, -ECONNREFUSED, false, "the peer failed with this errno" },
};

static bool is_rds_status(int status)
{
	return status == RDS_REJECT_INCOMPATIBLE || (status < 0 && status >= -MAX_ERRNO);
}

/* RDS sends an int in the sender's byte order. */
static int rds_read_status(const struct verbena_cm_data *data)
{
	int little = get_unaligned_le32(data->bytes);
	int big = get_unaligned_be32(data->bytes);

	if (data->len < sizeof(little))
		return 0;
	if (is_rds_status(little))
		return little;
	return is_rds_status(big) ? big : 0;
}

static const struct protocol protocols[] = {
	[VERBENA_CM_NVME]	= { "NVMe-oF", nvme_read_status, nvme_statuses },
	[VERBENA_CM_SRP]	= { "SRP", srp_read_status, srp_statuses },
	[VERBENA_CM_RTRS]	= { "RTRS", rtrs_read_status, rtrs_statuses },
	[VERBENA_CM_RDS]	= { "RDS", rds_read_status, rds_statuses },
};

const char *verbena_reject_read_data(struct verbena_reject *reject,
				     enum verbena_cm_protocol protocol)
{
	const struct protocol_status *row;
	int status;

	if (protocol >= ARRAY_SIZE(protocols) || !protocols[protocol].name)
		return NULL;

	status = protocols[protocol].read_status(&reject->data);
	if (!status)
		return NULL;

	row = protocols[protocol].statuses;
	while (row->status && row->status != status)
		row++;

	reject->protocol_status = status;
	reject->protocol_msg = row->msg;
	reject->error = row->error;
	reject->retry = row->retry;
	return protocols[protocol].name;
}
