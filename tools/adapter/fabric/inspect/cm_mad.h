/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* As much of the connection manager's messages as it takes to reject a connection. */
#ifndef VERBENA_FABRIC_INSPECT_CM_MAD_H
#define VERBENA_FABRIC_INSPECT_CM_MAD_H

#include "base/util.h"

#define CM_CLASS		0x07
#define CM_REJ_PRIVATE_LENGTH	148

enum cm_attribute {
	CM_REQ			= 0x10,
	CM_REJ			= 0x12,
	CM_REP			= 0x13,
};

enum cm_reason {
	CM_REASON_TIMEOUT	= 4,
	CM_REASON_CONSUMER	= 28,
};

/* The InfiniBand specification, volume 1, sections 12.6 and 13.4. */
struct cm_mad {
	u8 base_version;
	u8 class;
	u8 class_version;
	u8 method;
	u8 status[4];
	u8 transaction[8];
	__be16 attribute;
	u8 modifier[6];

	u8 local_id[4];
	u8 remote_id[4];
	union {
		struct {
			u8 service_id[8];
			u8 guid[8];
		} req;
		struct {
			u8 message;		/* top two bits: 0 for a REQ, 1 for a REP */
			u8 info_length;		/* top seven bits */
			__be16 reason;
			u8 info[72];
			u8 private_data[CM_REJ_PRIVATE_LENGTH];
		} rej;
	};
};

static_assert(sizeof(struct cm_mad) == 256);

#endif
