/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The legal transitions of an endpoint. ep_machine.c applies them. */
#ifndef VERBENA_CM_EP_STATE_H
#define VERBENA_CM_EP_STATE_H

#include <rdma/verbena_cm.h>

enum verbena_ep_input {
	VERBENA_EP_IN_CONNECT,
	VERBENA_EP_IN_REQUEST,
	VERBENA_EP_IN_ACCEPT,
	VERBENA_EP_IN_REJECT,
	VERBENA_EP_IN_ESTABLISHED,
	VERBENA_EP_IN_GRACEFUL,
	VERBENA_EP_IN_ABORT,	/* an abrupt disconnect, the peer's, or any failure */
	VERBENA_EP_IN_DRAINED,
	VERBENA_EP_IN_REINIT,
};

/* The errno for a call that @state does not allow. */
static inline int verbena_ep_state_error(enum verbena_ep_state state)
{
	switch (state) {
	case VERBENA_EP_CONNECTING:
	case VERBENA_EP_REQUESTED:
	case VERBENA_EP_ACCEPTING:
	case VERBENA_EP_DISCONNECTING:
		return -EALREADY;
	case VERBENA_EP_CONNECTED:
		return -EISCONN;
	default:
		return -ENOTCONN;
	}
}

static inline bool verbena_ep_state_is_opening(enum verbena_ep_state state)
{
	return state == VERBENA_EP_CONNECTING || state == VERBENA_EP_REQUESTED ||
	       state == VERBENA_EP_ACCEPTING;
}

/* Returns the state that @input leads to, or a negative errno. */
static inline int verbena_ep_next_state(enum verbena_ep_state state, enum verbena_ep_input input)
{
	switch (input) {
	case VERBENA_EP_IN_CONNECT:
		if (state == VERBENA_EP_IDLE)
			return VERBENA_EP_CONNECTING;
		break;
	case VERBENA_EP_IN_REQUEST:
		if (state == VERBENA_EP_IDLE)
			return VERBENA_EP_REQUESTED;
		break;
	case VERBENA_EP_IN_ACCEPT:
		if (state == VERBENA_EP_REQUESTED)
			return VERBENA_EP_ACCEPTING;
		break;
	case VERBENA_EP_IN_REJECT:
		if (state == VERBENA_EP_REQUESTED)
			return VERBENA_EP_CLOSING;
		break;
	case VERBENA_EP_IN_ESTABLISHED:
		if (state == VERBENA_EP_CONNECTING || state == VERBENA_EP_ACCEPTING)
			return VERBENA_EP_CONNECTED;
		break;
	case VERBENA_EP_IN_GRACEFUL:
		if (state == VERBENA_EP_CONNECTED)
			return VERBENA_EP_DISCONNECTING;
		/*
		 * Data can arrive before the peer's RTU message, so the consumer may have
		 * posted a reply already. The disconnect is put off until CONNECTED.
		 */
		if (state == VERBENA_EP_ACCEPTING)
			return VERBENA_EP_ACCEPTING;
		if (verbena_ep_state_is_opening(state))
			return VERBENA_EP_CLOSING;
		break;
	case VERBENA_EP_IN_ABORT:
		if (verbena_ep_state_is_opening(state) || state == VERBENA_EP_CONNECTED ||
		    state == VERBENA_EP_DISCONNECTING)
			return VERBENA_EP_CLOSING;
		break;
	case VERBENA_EP_IN_DRAINED:
		if (state == VERBENA_EP_CLOSING)
			return VERBENA_EP_CLOSED;
		break;
	case VERBENA_EP_IN_REINIT:
		if (state == VERBENA_EP_CLOSED || state == VERBENA_EP_IDLE)
			return VERBENA_EP_IDLE;
		return -EBUSY;
	}
	return verbena_ep_state_error(state);
}

#endif /* VERBENA_CM_EP_STATE_H */
