/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * What the provider and the driver add to the uverbs commands. Verbs that are not
 * named here carry no driver data. Reserved fields must be zero, and so must input
 * beyond these structures. Output beyond them is zeroed.
 */
#ifndef VERBENA_ABI_USER_H
#define VERBENA_ABI_USER_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_cmds.h>

/* Covers this file and the layout of the rings. */
#define VERBENA_ABI_VERSION	1

/*
 * Pages of the command descriptor, to be mapped MAP_SHARED at this number times the
 * page size. The numbers are fixed, so that a process can map them in a context that
 * it has imported.
 */
enum verbena_ib_mmap_page {
	VERBENA_IB_MMAP_DOORBELL,
	VERBENA_IB_MMAP_STATUS,		/* a struct verbena_ib_status; read-only */
	VERBENA_IB_MMAP_FIRST_DYNAMIC,
};

/*
 * What a provider needs to know of the device. It is a page, and not the answer to a command,
 * so that an imported context has it too and so that it can be read after the device has gone.
 */
struct verbena_ib_status {
	/* Set, for good, once the adapter can no longer touch this context's memory. */
	__u32 dead;
	__u32 transport;		/* enum verbena_transport */
	__u32 flags;
	/* A struct verbena_queue_limits. A driver from before it was added leaves it zero. */
	__u32 limits[16];
	__u32 strict;			/* 1 if the port is, and then the next two are valid */
	__u32 seed;
	__u32 remaps;			/* changes when the pages of a checked MR may have */
};

/* There is no doorbell page. Ring with VERBENA_IB_METHOD_DOORBELL. */
#define VERBENA_IB_DOORBELL_CALL	(1U << 0)

/* Of the device object. */
enum verbena_ib_device_methods {
	VERBENA_IB_METHOD_DOORBELL = (1U << UVERBS_ID_NS_SHIFT),
	VERBENA_IB_METHOD_TAKE_REFUSAL,
};

enum verbena_ib_doorbell_attrs {
	VERBENA_IB_ATTR_DOORBELL_QPN = (1U << UVERBS_ID_NS_SHIFT),
};

/* Optional, in the extended query. */
struct verbena_ib_query_device_resp {
	__aligned_u64 clock;		/* now, on the clock of completion timestamps */
};

/*
 * A ring in the process's memory: page-aligned and zeroed. The driver pins the
 * entries and the control block. A ring that a QP does not have is all zeros.
 */
struct verbena_ib_ring {
	__aligned_u64 addr;
	__u8 log_entries;
	__u8 log_stride;
	__u8 reserved[6];
};

/* The driver grants as many completions as the ring has entries. */
struct verbena_ib_create_cq {
	struct verbena_ib_ring ring;
};

struct verbena_ib_resize_cq {
	struct verbena_ib_ring ring;
};

/*
 * The capabilities in the command are the ones that the provider grants. The driver
 * checks them against the device's limits and reports them unchanged.
 */
struct verbena_ib_create_qp {
	struct verbena_ib_ring sq;
	struct verbena_ib_ring rq;
	__u32 cookie;
	__u32 reserved;
};

/* Both addresses of IPv4 and IPv6, and both ports of TCP and UDP, as libibverbs numbers them. */
#define VERBENA_IB_HASH_FIELDS	0xff

/* In place of struct verbena_ib_create_qp, with an indirection table. The hash is Toeplitz. */
struct verbena_ib_create_rss_qp {
	__u8 hash_key[40];
	__aligned_u64 hash_fields;
};

struct verbena_ib_create_wq {
	struct verbena_ib_ring ring;
	__u32 cookie;
	__u32 reserved;
};

struct verbena_ib_create_srq {
	struct verbena_ib_ring ring;
	__u32 cookie;			/* XRC only */
	__u32 reserved;
};

/* Read only with IB_SRQ_MAX_WR. */
struct verbena_ib_modify_srq {
	struct verbena_ib_ring ring;
};

struct verbena_ib_create_ah_resp {
	__aligned_u64 av[4];		/* a struct verbena_av */
};

/* Device memory is reached by mapping it, after allocation or import. */
enum verbena_ib_dm_methods {
	VERBENA_IB_METHOD_DM_QUERY = (1U << UVERBS_ID_NS_SHIFT),
};

enum verbena_ib_dm_query_attrs {
	VERBENA_IB_ATTR_DM_QUERY_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
	VERBENA_IB_ATTR_DM_QUERY_RESP,
};

struct verbena_ib_dm_query_resp {
	__aligned_u64 mmap_offset;	/* in bytes; map @length rounded up to pages */
	__aligned_u64 length;
};

/* A strict port has these. Reports are a struct verbena_report, from verbena_hw_strict.h. */
enum verbena_ib_objects {
	VERBENA_IB_OBJECT_STRICT = (1U << UVERBS_ID_NS_SHIFT),
};

enum verbena_ib_strict_methods {
	VERBENA_IB_METHOD_REPORT = (1U << UVERBS_ID_NS_SHIFT),
	VERBENA_IB_METHOD_FETCH_REPORT,
	VERBENA_IB_METHOD_CHECK_MR,	/* are an MR's pages still at their addresses? */
	VERBENA_IB_METHOD_WAKE_CQ,	/* raises a completion event */
};

enum verbena_ib_report_attrs {
	VERBENA_IB_ATTR_REPORT_QP = (1U << UVERBS_ID_NS_SHIFT),
	VERBENA_IB_ATTR_REPORT_IN,
	VERBENA_IB_ATTR_REPORT_OUT,
};

enum verbena_ib_check_mr_attrs {
	VERBENA_IB_ATTR_CHECK_MR_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
	VERBENA_IB_ATTR_CHECK_MR_OFFSET,
	VERBENA_IB_ATTR_CHECK_MR_LENGTH,
	VERBENA_IB_ATTR_CHECK_MR_STATE,	/* enum verbena_ib_pages, in 32 bits */
};

enum verbena_ib_pages {
	VERBENA_IB_PAGES_IN_PLACE,
	VERBENA_IB_PAGES_PROTECTED,	/* in place, but mprotect() has restricted some */
	VERBENA_IB_PAGES_GONE,
};

enum verbena_ib_wake_cq_attrs {
	VERBENA_IB_ATTR_WAKE_CQ_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
};

/* Why the driver last refused a verb of the calling thread. Each reason is given once. */
enum verbena_ib_take_refusal_attrs {
	VERBENA_IB_ATTR_TAKE_REFUSAL_RESP = (1U << UVERBS_ID_NS_SHIFT),
};

struct verbena_ib_refusal_resp {
	__u32 error;			/* the positive errno, or 0 if there is no reason */
	char reason[252];		/* for people to read; it ends with a zero byte */
};

#endif /* VERBENA_ABI_USER_H */
