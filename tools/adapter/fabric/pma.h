/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The performance management agent (IBA 16.1). perfquery asks it on InfiniBand, and the
 * kernel asks it for the files in ports/1/counters on every transport.
 */
#ifndef VERBENA_FABRIC_PMA_H
#define VERBENA_FABRIC_PMA_H

#include "fabric/fabric.h"
#include "fabric/mad.h"

enum pma_counter {
	PMA_TX_WORDS,
	PMA_RX_WORDS,
	PMA_TX_PACKETS,
	PMA_RX_PACKETS,
	PMA_LINK_DOWNED,
	PMA_RX_ERRORS,
	PMA_RELAY_ERRORS,
	PMA_TX_DISCARDS,
	PMA_MKEY_VIOLATIONS,
	PMA_PKEY_VIOLATIONS,
	PMA_QKEY_VIOLATIONS,
	PMA_NUM_COUNTERS,
};

/* The counters of one end of a link. */
struct pma_port {
	const struct fabric_port *link;	/* the guest's port on this link, or NULL */
	bool switch_end;
	u64 mkey_violations;
	u64 cleared[PMA_NUM_COUNTERS];	/* what each counter read when it was last cleared */
};

/* Every counter starts at zero. */
void pma_port_init(struct pma_port *port, const struct fabric_port *link, bool switch_end);
u64 pma_read(const struct pma_port *port, enum pma_counter counter);
void pma_clear(struct pma_port *port, enum pma_counter counter);

/* The number of the port whose counters @mad asks for. */
u8 pma_selected_port(const struct mad *mad);
/* Turns a Get or Set into its response. @port is NULL if there is no port of that number. */
void pma_run(struct pma_port *port, struct mad *mad);

#endif
