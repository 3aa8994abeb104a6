/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * With VERBENA_DEBUG=1, and on a strict port, each verb that fails says why on stderr.
 *
 * These functions are called only once a verb has failed, and work the cause out then, so a
 * verb that succeeds does nothing for them. Each takes the verb's positive errno and returns it.
 */
#ifndef VERBENA_DEBUG_H
#define VERBENA_DEBUG_H

#include <stdbool.h>
#include <infiniband/verbs.h>

#define __cold	__attribute__((cold, noinline))

struct verbena_qp;
struct verbena_wq;
struct verbena_wq_caps;

extern bool verbena_debug;

/* debug.c */
void verbena_debug_init(bool strict);
/* For a rule that the provider itself checks. @verb is the name that the program called. */
__cold int verbena_refuse(int err, const char *verb, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* For a queue that is too large. @prefix is its arguments' name without _wr or _sge. */
__cold int verbena_explain_size(const char *verb, const char *prefix,
				const struct verbena_wq_caps *caps, uint32_t max_wr,
				uint32_t max_sge);
/* Returns 0 if @mask has only @supported bits, and otherwise EOPNOTSUPP. */
int verbena_check_mask(const char *verb, const char *argument, uint64_t mask, uint64_t supported);

/* debug_kernel.c: for commands that the kernel has refused */
__cold int verbena_explain(int err, const char *verb, struct ibv_context *context);
__cold int verbena_explain_create_cq(int err, struct ibv_context *context, uint32_t comp_vector);
__cold int verbena_explain_create_qp(int err, struct ibv_context *context,
				     const struct ibv_qp_init_attr_ex *attr);
__cold int verbena_explain_modify_qp(int err, struct ibv_qp *qp, const struct ibv_qp_attr *attr,
				     int mask);
__cold int verbena_explain_create_ah(int err, struct ibv_context *context,
				     const struct ibv_ah_attr *attr);
__cold int verbena_explain_reg_mr(int err, const char *verb, struct ibv_context *context,
				  const void *addr, size_t length, uint64_t iova, int access);

/* debug_post.c */

/* The rules of a send request. The comments say what the value in a fault is. */
enum verbena_send_rule {
	VERBENA_SEND_STATE,
	VERBENA_SEND_OPCODE,		/* an enum verbena_op */
	VERBENA_SEND_UNKNOWN_OPCODE,	/* an enum ibv_wr_opcode */
	VERBENA_SEND_FULL,
	VERBENA_SEND_NO_ADDRESS,
	VERBENA_SEND_WINDOW_TYPE,
	VERBENA_SEND_SGES,		/* their number */
	VERBENA_SEND_INLINE_OPCODE,
	VERBENA_SEND_INLINE_LENGTH,	/* the length */
	VERBENA_SEND_FLUSH_LENGTH,	/* the length */
	VERBENA_SEND_NO_REQUEST,
	VERBENA_SEND_NOT_UD,
	VERBENA_SEND_NOT_XRC,
	VERBENA_SEND_RESET,
};

struct verbena_send_fault {
	enum verbena_send_rule rule;
	uint64_t value;
	uint64_t wr_id;
};

__cold int verbena_explain_send(int err, const char *verb, struct verbena_qp *qp,
				struct verbena_send_fault fault);
/* @op is what the opcode of @wr translates to, or 0. */
__cold int verbena_explain_post_send(int err, struct verbena_qp *qp,
				     const struct ibv_send_wr *wr, unsigned int op);
/* @qp is NULL for an SRQ. */
__cold int verbena_explain_post_recv(int err, struct verbena_qp *qp,
				     struct verbena_wq *wq, const struct ibv_recv_wr *wr);

#endif /* VERBENA_DEBUG_H */
