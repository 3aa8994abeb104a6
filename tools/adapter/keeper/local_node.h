/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The local bus's control node, which the keeper opens because the engine cannot. */
#ifndef VERBENA_KEEPER_LOCAL_NODE_H
#define VERBENA_KEEPER_LOCAL_NODE_H

/*
 * Returns the descriptor, or -1 if the caller should try again later: the module may be loaded,
 * or a link added, at any time. A lasting failure is logged once.
 */
int local_node_open(void);

#endif
