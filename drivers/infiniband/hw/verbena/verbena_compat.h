/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The differences between Linux 6.12 and 7.3. The Makefile sets the HAVE_ macros. */
#ifndef VERBENA_COMPAT_H
#define VERBENA_COMPAT_H

#include <rdma/ib_umem.h>
#if __has_include(<rdma/iter.h>)
#include <rdma/iter.h>
#endif

/* The last parameters of the operations that register memory. */
#ifdef HAVE_IB_DMAH
#define VERBENA_DMAH_AND(last)	struct ib_dmah *dmah, last
#else
#define VERBENA_DMAH_AND(last)	last
#endif

#ifdef HAVE_RESIZE_USER_CQ
#define verbena_cqe_count	unsigned int
#else
#define verbena_cqe_count	int
#define resize_user_cq		resize_cq
#endif

#ifndef HAVE_UMEM_GET_VA
#define ib_umem_get_va		ib_umem_get
#endif

/* Whether the core turns a netdev's carrier into port events. */
#ifdef HAVE_NETDEV_PORT_EVENTS
#define VERBENA_CORE_WATCHES_NETDEV	true
#else
#define VERBENA_CORE_WATCHES_NETDEV	false
#endif

#endif /* VERBENA_COMPAT_H */
