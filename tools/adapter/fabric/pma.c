// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The agent keeps no counts of its own, which would slow the data path, but derives them
 * from the port's. What the switch's end of a link sends is what the port receives.
 */
#include <string.h>

#include "fabric/pma.h"

/* The LRH, BTH and ICRC. Other headers are not counted. */
#define PACKET_OVERHEAD		24

enum pma_attribute {
	PMA_CLASS_PORT_INFO	= 0x01,
	PMA_COUNTERS		= 0x12,
	PMA_EXTENDED_COUNTERS	= 0x1d,
};

/* PortCountersExtended, but not its separate counts of unicast and multicast. */
#define PMA_CAP_EXTENDED	BIT(10)
#define PMA_RESPONSE_TIME	18

struct class_port_info {
	u8 base_version;
	u8 class_version;
	__be16 capabilities;
	__be32 response_time;
};

/* Both sets of counters begin with this. */
struct counter_selection {
	u8 reserved;
	u8 port;
	__be16 counters;
};

struct field {
	u8 counter;		/* enum pma_counter */
	u8 select_bit;
	u8 offset;
	u8 size;
};

static const struct field basic_fields[] = {
	{ PMA_LINK_DOWNED,		2,	7,	1 },
	{ PMA_RX_ERRORS,		3,	8,	2 },
	{ PMA_RELAY_ERRORS,		5,	12,	2 },
	{ PMA_TX_DISCARDS,		6,	14,	2 },
	{ PMA_TX_WORDS,		12,	24,	4 },
	{ PMA_RX_WORDS,		13,	28,	4 },
	{ PMA_TX_PACKETS,		14,	32,	4 },
	{ PMA_RX_PACKETS,		15,	36,	4 },
};

static const struct field extended_fields[] = {
	{ PMA_TX_WORDS,		0,	8,	8 },
	{ PMA_RX_WORDS,		1,	16,	8 },
	{ PMA_TX_PACKETS,		2,	24,	8 },
	{ PMA_RX_PACKETS,		3,	32,	8 },
};

static u64 packets(const u64 *counts, bool sent)
{
	return counts[sent ? VERBENA_CNT_TX_PACKETS : VERBENA_CNT_RX_PACKETS];
}

static u64 words(const u64 *counts, bool sent)
{
	u64 bytes = counts[sent ? VERBENA_CNT_TX_BYTES : VERBENA_CNT_RX_BYTES];

	return (bytes + packets(counts, sent) * PACKET_OVERHEAD) / 4;
}

static u64 total(const struct pma_port *port, enum pma_counter counter)
{
	bool near = !port->switch_end;
	const u64 *counts;

	if (counter == PMA_MKEY_VIOLATIONS)
		return port->mkey_violations;
	if (!port->link)
		return 0;
	counts = port->link->port.dev.stats.counters;

	switch (counter) {
	case PMA_TX_WORDS:
		return words(counts, near);
	case PMA_RX_WORDS:
		return words(counts, !near);
	case PMA_TX_PACKETS:
		return packets(counts, near);
	case PMA_RX_PACKETS:
		return packets(counts, !near);
	case PMA_LINK_DOWNED:
		return port->link->link_downed;
	case PMA_RX_ERRORS:
		return near ? counts[VERBENA_CNT_DROP_BAD_ICRC] : 0;
	case PMA_RELAY_ERRORS:
		return near ? 0 : counts[VERBENA_CNT_DROP_NO_ROUTE];
	case PMA_TX_DISCARDS:
		return near ? counts[VERBENA_CNT_DROP_LINK_DOWN] : 0;
	case PMA_PKEY_VIOLATIONS:
		return counts[VERBENA_CNT_DROP_PKEY];
	case PMA_QKEY_VIOLATIONS:
		return counts[VERBENA_CNT_DROP_QKEY];
	default:
		return 0;
	}
}

u64 pma_read(const struct pma_port *port, enum pma_counter counter)
{
	return total(port, counter) - port->cleared[counter];
}

void pma_clear(struct pma_port *port, enum pma_counter counter)
{
	port->cleared[counter] = total(port, counter);
}

void pma_port_init(struct pma_port *port, const struct fabric_port *link, bool switch_end)
{
	*port = (struct pma_port){ .link = link, .switch_end = switch_end };
	for (unsigned int counter = 0; counter < PMA_NUM_COUNTERS; counter++)
		pma_clear(port, counter);
}

u8 pma_selected_port(const struct mad *mad)
{
	return mad->performance[offsetof(struct counter_selection, port)];
}

/* A counter stops at the most that its field holds. */
static void store(u8 *data, const struct field *field, u64 value)
{
	unsigned int spare = sizeof(value) - field->size;
	__be64 bytes = htobe64(min_t(u64, value, UINT64_MAX >> 8 * spare));

	memcpy(data + field->offset, (u8 *)&bytes + spare, field->size);
}

static enum mad_status access_counters(struct pma_port *port, struct mad *mad,
				       const struct field *fields, size_t count)
{
	struct counter_selection selection;
	u8 *data = mad->performance;

	memcpy(&selection, data, sizeof(selection));
	memset(data + sizeof(selection), 0, sizeof(mad->performance) - sizeof(selection));
	if (!port)
		return MAD_BAD_VALUE;

	for (const struct field *field = fields; field < fields + count; field++) {
		if (mad->method == MAD_SET && be16toh(selection.counters) & BIT(field->select_bit))
			pma_clear(port, field->counter);
		store(data, field, pma_read(port, field->counter));
	}
	return MAD_OK;
}

static enum mad_status class_port_info(struct mad *mad)
{
	const struct class_port_info info = {
		.base_version = MAD_VERSION,
		.class_version = MAD_VERSION,
		.capabilities = htobe16(PMA_CAP_EXTENDED),
		.response_time = htobe32(PMA_RESPONSE_TIME),
	};

	if (mad->method != MAD_GET)
		return MAD_UNSUPPORTED;
	memset(mad->performance, 0, sizeof(mad->performance));
	memcpy(mad->performance, &info, sizeof(info));
	return MAD_OK;
}

static enum mad_status access_attribute(struct pma_port *port, struct mad *mad)
{
	if (mad->class != MAD_CLASS_PERFORMANCE)
		return MAD_UNSUPPORTED;
	if (!mad_version_known(mad))
		return MAD_BAD_VERSION;
	switch (be16toh(mad->attribute)) {
	case PMA_CLASS_PORT_INFO:
		return class_port_info(mad);
	case PMA_COUNTERS:
		return access_counters(port, mad, basic_fields, ARRAY_SIZE(basic_fields));
	case PMA_EXTENDED_COUNTERS:
		return access_counters(port, mad, extended_fields, ARRAY_SIZE(extended_fields));
	default:
		return MAD_UNSUPPORTED;
	}
}

void pma_run(struct pma_port *port, struct mad *mad)
{
	mad_answer(mad, access_attribute(port, mad));
}
