# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
obj-$(CONFIG_INFINIBAND_VERBENA) += verbena.o
obj-$(CONFIG_INFINIBAND_VERBENA_LOCAL) += verbena_local.o

verbena-y := \
	verbena_addresses.o \
	verbena_ah.o \
	verbena_cmd.o \
	verbena_context.o \
	verbena_counters.o \
	verbena_cq.o \
	verbena_device.o \
	verbena_dm.o \
	verbena_eq.o \
	verbena_ethtool.o \
	verbena_event.o \
	verbena_flow.o \
	verbena_gid.o \
	verbena_health.o \
	verbena_iwarp.o \
	verbena_lifecycle.o \
	verbena_limits.o \
	verbena_mad.o \
	verbena_main.o \
	verbena_mcast.o \
	verbena_mem.o \
	verbena_mr.o \
	verbena_netdev.o \
	verbena_obj.o \
	verbena_pci.o \
	verbena_pd.o \
	verbena_port.o \
	verbena_post.o \
	verbena_qp.o \
	verbena_qp_state.o \
	verbena_rss.o \
	verbena_soft.o \
	verbena_refusal.o \
	verbena_srq.o \
	verbena_strict.o \
	verbena_trace.o \
	verbena_txrx.o \
	verbena_workarounds.o

verbena-$(CONFIG_DCB) += verbena_dcb.o
verbena-$(CONFIG_INFINIBAND_ON_DEMAND_PAGING) += verbena_fault.o verbena_odp.o

verbena_local-y := \
	verbena_local_link.o \
	verbena_local_session.o \
	verbena_local_window.o \
	verbena_local_wire.o

CFLAGS_verbena_trace.o := -I$(src)
