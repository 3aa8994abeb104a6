/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Makes kernels back to Linux 6.1 look like the latest one, for which the sources are written.
 *
 * The out-of-tree Kbuild includes this ahead of every source file, so none of them names it,
 * and a copy that is placed in a kernel tree does without it. probes.mk sets the HAVE_ macros.
 * The other headers in this directory stand in for those that a kernel lacks altogether.
 */
#ifndef VERBENA_COMPAT_H
#define VERBENA_COMPAT_H

/* The headers below would otherwise set the default, before a source file could set this. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/ethtool.h>
#include <linux/mm.h>
#include <linux/pci.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/workqueue.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

/* General helpers */

#ifndef kzalloc_obj
#define verbena_kzalloc_obj(object, gfp, ...)	kzalloc(sizeof(object), gfp)
#define kzalloc_obj(...)	verbena_kzalloc_obj(__VA_ARGS__, GFP_KERNEL)
#define kvzalloc_obj(object)	kvzalloc(sizeof(object), GFP_KERNEL)
#endif

#ifndef MIN
#define MIN(a, b)		((a) < (b) ? (a) : (b))
#endif

#ifndef HAVE_MEM_IS_ZERO
#define mem_is_zero(bytes, size)	(!memchr_inv(bytes, 0, size))
#endif

/* Without a size, strscpy() takes that of the array. */
#ifndef HAVE_SIZED_STRSCPY
#define verbena_strscpy(to, from, size, ...)	(strscpy)(to, from, size)
#define strscpy(to, from, ...)	verbena_strscpy(to, from, ##__VA_ARGS__, sizeof(to))
#endif

#ifndef HAVE_SEQ_BUF_STR
#define seq_buf_str(buf)	({ seq_buf_terminate(buf); (const char *)(buf)->buffer; })
#endif

#ifndef HAVE_VM_FLAGS_MOD
#define vm_flags_set(vma, set)		((vma)->vm_flags |= (set))
#define vm_flags_mod(vma, set, clear)	((vma)->vm_flags = ((vma)->vm_flags | (set)) & ~(clear))
#endif

/* The work then runs in a thread on the same CPU, and disables bottom halves itself. */
#ifndef HAVE_BH_WORKQUEUE
#define system_bh_highpri_wq	system_highpri_wq
#endif

#ifndef HAVE_ETHTOOL_PUTS
#define ethtool_puts(data, text)	ethtool_sprintf(data, "%s", text)
#endif

#ifndef HAVE_PCIM_IOMAP_REGION
static inline void __iomem *pcim_iomap_region(struct pci_dev *pdev, int bar, const char *name)
{
	int err = pcim_iomap_regions(pdev, BIT(bar), name);

	return err ? IOMEM_ERR_PTR(err) : pcim_iomap_table(pdev)[bar];
}
#endif

#ifndef HAVE_NVME_INVALID_CNTLID
#define NVME_RDMA_CM_INVALID_CNTLID	0x09
#endif

/* What the local bus needs */

#ifndef HAVE_MAP_PHYS
#include <linux/dma-map-ops.h>
#define map_phys	map_page
#define unmap_phys	unmap_page
#define verbena_map_phys(...)								\
	verbena_map_at(__VA_ARGS__);							\
	static dma_addr_t verbena_map_phys(struct device *dev, struct page *page,	\
					   unsigned long offset, size_t size,		\
					   enum dma_data_direction dir, unsigned long attrs) \
	{										\
		return verbena_map_at(dev, page_to_phys(page) + offset, size, dir, attrs); \
	}										\
	static dma_addr_t verbena_map_at(__VA_ARGS__)
#endif

#ifndef HAVE_ALLOC_PAGES_OP
#define alloc_pages_op	alloc_pages
#endif

/* A device has this field only on architectures where DMA may not be coherent. */
#ifndef HAVE_DEV_FLAG_DMA_COHERENT
#ifdef CONFIG_ARCH_HAS_SYNC_DMA_FOR_DEVICE
#define dev_set_dma_coherent(dev)	((dev)->dma_coherent = true)
#else
#define dev_set_dma_coherent(dev)	do { } while (0)
#endif
#endif

#ifndef HAVE_UDP_TUNNEL_SK
#include <net/udp_tunnel.h>
#define setup_udp_tunnel_sock(net, sk, config)	setup_udp_tunnel_sock(net, (sk)->sk_socket, config)
#define udp_tunnel_sock_release(sk)		udp_tunnel_sock_release((sk)->sk_socket)
#endif

/* The RDMA core's helpers */

#ifndef HAVE_UMEM_GET_VA
#define ib_umem_get_va		ib_umem_get
#endif

#if defined(CONFIG_INFINIBAND_ON_DEMAND_PAGING) && !defined(HAVE_ODP_DMA_MAP)
#include "verbena_odp_compat.h"
#endif

#ifndef HAVE_RDMA_DEV_NET
#define rdma_dev_net(ibdev)	read_pnet(&(ibdev)->coredev.rdma_net)
#endif

#ifndef ib_alloc_device_with_net
#define ib_alloc_device_with_net(drv_struct, member, net) ({		\
	struct drv_struct *drv_ = ib_alloc_device(drv_struct, member);	\
									\
	if (drv_)							\
		write_pnet(&drv_->member.coredev.rdma_net, net);	\
	drv_;								\
})
#endif

/* Such a core refuses these access flags, so the device advertises neither operation. */
#ifndef HAVE_IB_FLUSH
#define IB_ACCESS_FLUSH_GLOBAL		BIT(8)
#define IB_ACCESS_FLUSH_PERSISTENT	BIT(9)
#define IB_DEVICE_FLUSH_GLOBAL		0
#define IB_DEVICE_FLUSH_PERSISTENT	0
#define IB_DEVICE_ATOMIC_WRITE		0
#endif

/* A command's driver data. Input beyond what the driver knows must be zero; such output is. */

static inline int verbena_udata_in(struct ib_udata *udata, void *req, size_t size, size_t least)
{
	int err;

	if (udata->inlen < least)
		return -EINVAL;

	err = copy_struct_from_user(req, size, udata->inbuf, udata->inlen);
	return err == -E2BIG ? -EOPNOTSUPP : err;
}

static inline int verbena_udata_out(struct ib_udata *udata, const void *resp, size_t size)
{
	size_t given = min(size, udata->outlen);

	if (given && copy_to_user(udata->outbuf, resp, given))
		return -EFAULT;
	if (given < udata->outlen && clear_user(udata->outbuf + given, udata->outlen - given))
		return -EFAULT;
	return 0;
}

#ifndef ib_copy_validate_udata_in
#define ib_copy_validate_udata_in(udata, req, last) \
	verbena_udata_in(udata, &(req), sizeof(req), offsetofend(typeof(req), last))
#endif

#ifndef ib_respond_udata
#define ib_respond_udata(udata, resp)	verbena_udata_out(udata, &(resp), sizeof(resp))
#endif

#ifndef HAVE_UDATA_IN_EMPTY
static inline int ib_is_udata_in_empty(struct ib_udata *udata)
{
	int zeroed = udata ? check_zeroed_user(udata->inbuf, udata->inlen) : 1;

	if (zeroed < 0)
		return zeroed;
	return zeroed ? 0 : -EOPNOTSUPP;
}
#endif

#ifndef HAVE_RESPOND_EMPTY_UDATA
static inline int ib_respond_empty_udata(struct ib_udata *udata)
{
	return udata ? verbena_udata_out(udata, NULL, 0) : 0;
}
#endif

#ifndef HAVE_NO_UDATA_IO
static inline int ib_no_udata_io(struct ib_udata *udata)
{
	int err = ib_is_udata_in_empty(udata);

	return err ? err : ib_respond_empty_udata(udata);
}
#endif

/*
 * Operations whose parameters have changed. Each macro below is named after the driver's function
 * and rewrites the parameters in its definition. In the table of operations the name has no
 * parenthesis after it, so there the macro does not expand.
 */

#ifndef HAVE_IB_DMAH
#define verbena_reg_user_mr(pd, start, length, iova, access, dmah, udata) \
	verbena_reg_user_mr(pd, start, length, iova, access, udata)
#ifdef HAVE_DMABUF_ATTRS
#define verbena_reg_dmabuf(pd, offset, length, iova, fd, access, dmah, attrs) \
	verbena_reg_dmabuf(pd, offset, length, iova, fd, access, attrs)
#else
#define verbena_reg_dmabuf(pd, offset, length, iova, fd, access, dmah, attrs) \
	verbena_reg_dmabuf(pd, offset, length, iova, fd, access, struct ib_udata *udata)
#endif
#endif

#ifndef HAVE_RESIZE_USER_CQ
#define resize_user_cq				resize_cq
#define verbena_resize_cq(cq, count, udata)	verbena_resize_cq(cq, int cqe, udata)
#endif

#ifndef HAVE_SA_UNSIGNED_COUNT
#define verbena_path_answered(status, paths, number, context) \
	verbena_path_answered(status, paths, int count, context)
#endif

/* Here the function uses the parameter, so it gets a wrapper with the old one. */
#ifndef HAVE_CREATE_CQ_ATTRS
#define verbena_create_cq(...)								\
	verbena_create_cq_attrs(__VA_ARGS__);						\
	static int verbena_create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr, \
				     struct ib_udata *udata)				\
	{										\
		return verbena_create_cq_attrs(cq, attr, !udata ? NULL :		\
			container_of(udata, struct uverbs_attr_bundle, driver_udata));	\
	}										\
	static int verbena_create_cq_attrs(__VA_ARGS__)
#endif

#endif /* VERBENA_COMPAT_H */
