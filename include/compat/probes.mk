# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Finds out from a kernel's headers what it has, for verbena_compat.h. Distributions and the
# stable series backport so much that the version does not tell.

# verbena-probe NAME,HEADERS,REGEX: -DHAVE_NAME if one of the headers matches. It may span lines.
verbena-probe = $(shell cd $(srctree)/include && grep -Pzqs '$(strip $3)' $2 && echo -DHAVE_$1)

verbena-features := \
	$(call verbena-probe,CREATE_CQ_ATTRS,rdma/ib_verbs.h,\*create_cq\b[^;]*attr_bundle) \
	$(call verbena-probe,DMABUF_ATTRS,rdma/ib_verbs.h,\*reg_user_mr_dmabuf\b[^;]*attr_bundle) \
	$(call verbena-probe,IB_DMAH,rdma/ib_verbs.h,\*reg_user_mr\b[^;]*ib_dmah) \
	$(call verbena-probe,IB_FLUSH,rdma/ib_verbs.h,\bIB_ACCESS_FLUSH_GLOBAL\b) \
	$(call verbena-probe,NETDEV_PORT_EVENTS,rdma/ib_verbs.h,\breport_port_event\b) \
	$(call verbena-probe,PORT_SPEED,rdma/ib_verbs.h,\*query_port_speed\b) \
	$(call verbena-probe,SPEED_EVENT,rdma/ib_verbs.h,\bIB_EVENT_DEVICE_SPEED_CHANGE\b) \
	$(call verbena-probe,PRE_DESTROY_CQ,rdma/ib_verbs.h,\*pre_destroy_cq\b) \
	$(call verbena-probe,RDMA_DEV_NET,rdma/ib_verbs.h,\brdma_dev_net\b) \
	$(call verbena-probe,RESIZE_USER_CQ,rdma/ib_verbs.h,\*resize_user_cq\b) \
	$(call verbena-probe,SA_UNSIGNED_COUNT,rdma/ib_sa.h,unsigned\s+int\s+num_prs) \
	$(call verbena-probe,UMEM_GET_VA,rdma/ib_umem.h,\bib_umem_get_va\b) \
	$(call verbena-probe,ODP_DMA_MAP,rdma/ib_umem_odp.h,\bhmm_dma_map\b) \
	$(call verbena-probe,ODP_FLUSH,rdma/ib_verbs.h,\bIB_ODP_SUPPORT_ATOMIC_WRITE\b) \
	$(call verbena-probe,UDATA_IN_EMPTY,rdma/uverbs_ioctl.h,\bib_is_udata_in_empty\b) \
	$(call verbena-probe,RESPOND_EMPTY_UDATA,rdma/uverbs_ioctl.h,\bib_respond_empty_udata\b) \
	$(call verbena-probe,NO_UDATA_IO,rdma/uverbs_ioctl.h,\bib_no_udata_io\b) \
	$(call verbena-probe,NVME_INVALID_CNTLID,linux/nvme-rdma.h,\bNVME_RDMA_CM_INVALID_CNTLID\b) \
	$(call verbena-probe,ALLOC_PAGES_OP,linux/dma-map-ops.h,\*alloc_pages_op\b) \
	$(call verbena-probe,MAP_PHYS,linux/dma-map-ops.h,\*map_phys\b) \
	$(call verbena-probe,DEV_FLAG_DMA_COHERENT,linux/device.h,\bDEV_FLAG_DMA_COHERENT\b) \
	$(call verbena-probe,UDP_TUNNEL_SK,net/udp_tunnel.h,udp_tunnel_sock_release.struct sock\b) \
	$(call verbena-probe,BH_WORKQUEUE,linux/workqueue.h,\bsystem_bh_highpri_wq\b) \
	$(call verbena-probe,ETHTOOL_PUTS,linux/ethtool.h,\bethtool_puts\b) \
	$(call verbena-probe,MEM_IS_ZERO,linux/string.h,\bmem_is_zero\b) \
	$(call verbena-probe,SEQ_BUF_STR,linux/seq_buf.h,\bseq_buf_str\b) \
	$(call verbena-probe,SIZED_STRSCPY,linux/string.h,\bsized_strscpy\b) \
	$(call verbena-probe,PCIM_IOMAP_REGION,linux/pci.h,\bpcim_iomap_region\b) \
	$(call verbena-probe,VM_FLAGS_MOD,linux/mm.h,\bvm_flags_mod\b) \
	$(call verbena-probe,PAGE_POOL_NAPI,net/page_pool.h net/page_pool/types.h,napi_struct\s+\*napi;)
