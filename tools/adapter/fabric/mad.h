/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Management datagrams as they are on the link: chapters 13, 14 and 16 of the IBA, volume 1. */
#ifndef VERBENA_FABRIC_MAD_H
#define VERBENA_FABRIC_MAD_H

#include <rdma/verbena_hw_link.h>

#include "base/util.h"

#define MAD_VERSION		1
#define GSI_QKEY		0x80010000
#define FIRST_MULTICAST_LID	0xc000

enum mad_class {
	MAD_CLASS_SUBNET	= 0x01,
	MAD_CLASS_ADMINISTRATION = 0x03,
	MAD_CLASS_PERFORMANCE	= 0x04,
	MAD_CLASS_DIRECTED	= 0x81,
};

enum mad_method {
	MAD_GET			= 0x01,
	MAD_SET			= 0x02,
	MAD_TRAP		= 0x05,
	MAD_TRAP_REPRESS	= 0x07,
	MAD_GET_RESPONSE	= 0x81,
};

enum mad_status {
	MAD_OK			= 0x00,
	MAD_BAD_VERSION		= 0x04,
	MAD_UNSUPPORTED		= 0x0c,
	MAD_BAD_VALUE		= 0x1c,
};

/* In the status of a directed SMP: it is on its way back. */
#define SMP_RETURNING		0x8000
#define SMP_DATA_SIZE		64
#define SMP_PATH_SIZE		64

enum smp_attribute {
	SMP_NOTICE		= 0x02,
	SMP_NODE_DESCRIPTION	= 0x10,
	SMP_NODE_INFO		= 0x11,
	SMP_SWITCH_INFO		= 0x12,
	SMP_GUID_INFO		= 0x14,
	SMP_PORT_INFO		= 0x15,
	SMP_PKEY_TABLE		= 0x16,
	SMP_LINEAR_TABLE	= 0x19,
	SMP_MULTICAST_TABLE	= 0x1b,
	SMP_SM_INFO		= 0x20,
};

struct node_info {
	u8 base_version;
	u8 class_version;
	u8 node_type;
	u8 num_ports;
	u8 system_guid[8];
	u8 node_guid[8];
	u8 port_guid[8];
	__be16 partition_cap;
	__be16 device_id;
	__be32 revision;
	u8 local_port;
	u8 vendor_id[3];
} __packed;

static_assert(sizeof(struct node_info) == 40);

#define NODE_TYPE_ADAPTER	1
#define NODE_TYPE_SWITCH	2

struct switch_info {
	__be16 linear_cap;
	__be16 random_cap;
	__be16 multicast_cap;
	__be16 linear_top;
	u8 default_ports[3];
	u8 life_time;		/* 5 bits, then SWITCH_STATE_CHANGED */
	u8 unused[8];
} __packed;

static_assert(sizeof(struct switch_info) == 20);

#define SWITCH_LIFE_TIME_MASK	0xf8
#define SWITCH_STATE_CHANGED	0x04

/* A member named for two fields has the first in its upper four bits, unless noted. */
struct port_info {
	__be64 mkey;
	u8 gid_prefix[8];
	__be16 lid;
	__be16 sm_lid;
	__be32 capabilities;
	__be16 diagnostic_code;
	__be16 mkey_lease;	/* seconds */
	u8 local_port;
	u8 width_enabled;
	u8 width_supported;
	u8 width_active;
	u8 speeds_state;
	u8 physical_default;
	u8 protection_lmc;	/* the upper 2 bits and the lower 3 */
	u8 speed_enabled;
	u8 mtu_sm_sl;
	u8 vls_init_type;
	u8 vl_high_limit;
	u8 vl_arbitration_caps[2];
	u8 mtu_cap;
	u8 queue_life;
	u8 vls_enforcement;
	__be16 mkey_violations;
	__be16 pkey_violations;
	__be16 qkey_violations;
	u8 guid_cap;
	u8 subnet_timeout;	/* 5 bits, below PORT_REREGISTER */
	u8 response_time;
	u8 error_thresholds;
	u8 unused[6];
	__be16 capabilities2;
	u8 ext_speed_supported;
	u8 ext_speed_enabled;
} __packed;

static_assert(sizeof(struct port_info) == SMP_DATA_SIZE);

#define PORT_LMC_MASK		0x07
#define PORT_PROTECTION_SHIFT	6
#define PORT_TIMEOUT_MASK	0x1f
#define PORT_REREGISTER		0x80

#define PORT_CAP_TRAPS		BIT(3)
#define PORT_CAP_SYSTEM_GUID	BIT(11)
#define PORT_CAP_EXT_SPEEDS	BIT(14)
#define PORT_CAP_MASK2		BIT(15)
#define PORT_CAP2_HDR		BIT(5)
#define PORT_CAP2_NDR		BIT(10)

enum physical_state {
	PHYSICAL_NO_CHANGE,
	PHYSICAL_SLEEP,
	PHYSICAL_POLLING,
	PHYSICAL_DISABLED,
	PHYSICAL_LINK_UP = 5,
};

enum trap_number {
	TRAP_LINK_STATE		= 128,
	TRAP_LOCAL_CHANGE	= 144,
};

struct notice {
	u8 type;
	u8 producer[3];
	__be16 trap;
	__be16 issuer_lid;
	__be16 count;
	union {
		__be16 switch_lid;
		struct {
			u8 reserved0[2];
			__be16 lid;
			u8 reserved1;
			u8 other_changes;
			__be32 capabilities;
			__be16 changes;
		} __packed local;
	};
} __packed;

static_assert(sizeof(struct notice) == 22);

#define NOTICE_GENERIC		0x80
#define NOTICE_URGENT		1
#define NOTICE_INFORMATION	4
#define NOTICE_NEW_DESCRIPTION	0x0001

struct mad {
	u8 base_version;
	u8 class;
	u8 class_version;
	u8 method;
	__be16 status;
	u8 hop_pointer;		/* these two only in a directed SMP */
	u8 hop_count;
	__be64 transaction;
	__be16 attribute;
	u8 reserved0[2];
	__be32 modifier;
	__be64 mkey;		/* only in an SMP */
	__be16 directed_slid;
	__be16 directed_dlid;
	u8 reserved1[28];
	union {
		struct {
			union {
				u8 data[SMP_DATA_SIZE];
				__be16 words[SMP_DATA_SIZE / 2];
				struct node_info node_info;
				struct switch_info switch_info;
				struct port_info port_info;
				struct notice notice;
			};
			u8 initial_path[SMP_PATH_SIZE];
			u8 return_path[SMP_PATH_SIZE];
		};
		u8 performance[192];
	};
};

static_assert(sizeof(struct mad) == VERBENA_MAD_SIZE);

static inline bool mad_is_smp(const struct mad *mad)
{
	return mad->class == MAD_CLASS_SUBNET || mad->class == MAD_CLASS_DIRECTED;
}

static inline bool mad_wants_answer(const struct mad *mad)
{
	return mad->method == MAD_GET || mad->method == MAD_SET;
}

static inline bool mad_version_known(const struct mad *mad)
{
	return mad->base_version == MAD_VERSION && mad->class_version == MAD_VERSION;
}

/* Turns a request into its response. */
static inline void mad_answer(struct mad *mad, enum mad_status status)
{
	mad->method = MAD_GET_RESPONSE;
	mad->status = htobe16(status | (mad->class == MAD_CLASS_DIRECTED ? SMP_RETURNING : 0));
}

#endif
