/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A network partition, as a fault: ports, uplinks and the machines behind uplinks are put
 * in numbered groups, and the switches pass nothing from one group to another.
 */
#ifndef VERBENA_FABRIC_PARTITION_H
#define VERBENA_FABRIC_PARTITION_H

#include <linux/if_ether.h>

#include "base/util.h"

/* What is in no group reaches every group. */
#define NO_GROUP		0
#define PARTITION_MAX_GROUPS	255
#define PARTITION_MAX_MACS	256

/* The members that are behind uplinks. A port or an uplink holds its own group's number. */
struct partition {
	unsigned int num_macs;
	struct partition_mac {
		u8 mac[ETH_ALEN];
		u8 group;
	} macs[PARTITION_MAX_MACS];
};

static inline bool groups_are_apart(u8 a, u8 b)
{
	return a != NO_GROUP && b != NO_GROUP && a != b;
}

#endif
