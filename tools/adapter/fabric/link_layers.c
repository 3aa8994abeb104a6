// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The link layer of each transport. */
#include "fabric/ib_subnet.h"
#include "fabric/iw_cm.h"

static const struct link_layer *const link_layers[] = {
	[VERBENA_TRANSPORT_ROCE] = &roce_link_layer,
	[VERBENA_TRANSPORT_IWARP] = &iwarp_link_layer,
	[VERBENA_TRANSPORT_IB] = &ib_link_layer,
};

const struct link_layer *link_layer_of(enum verbena_transport transport)
{
	return transport < ARRAY_SIZE(link_layers) ? link_layers[transport] : NULL;
}
