/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The differences between Linux 6.12 and 7.3. The Makefile sets the HAVE_ macros. */
#ifndef VERBENA_COMPAT_H
#define VERBENA_COMPAT_H

#include <linux/slab.h>
#include <rdma/ib_umem.h>
#ifdef HAVE_RDMA_ITER
#include <rdma/iter.h>
#endif

#ifndef kzalloc_obj
#define kzalloc_obj(object)	kzalloc(sizeof(object), GFP_KERNEL)
#define kvzalloc_obj(object)	kvzalloc(sizeof(object), GFP_KERNEL)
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

#ifndef ib_alloc_device_with_net
#define rdma_dev_net(ibdev)	read_pnet(&(ibdev)->coredev.rdma_net)
#define ib_alloc_device_with_net(drv_struct, member, net) ({				\
	struct drv_struct *drv_ = ib_alloc_device(drv_struct, member);			\
											\
	if (drv_)									\
		write_pnet(&drv_->member.coredev.rdma_net, net);			\
	drv_;										\
})
#endif

/* Whether the core turns a netdev's carrier into port events. */
#ifdef HAVE_NETDEV_PORT_EVENTS
#define VERBENA_CORE_WATCHES_NETDEV	true
#else
#define VERBENA_CORE_WATCHES_NETDEV	false
#endif

#endif /* VERBENA_COMPAT_H */
