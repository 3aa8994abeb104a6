# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
obj-$(CONFIG_INFINIBAND_VERBENA_CM) += verbena_cm.o

verbena_cm-y := main.o reject.o reject_data.o cm_id.o listener.o \
		ep.o ep_event.o ep_machine.o ep_qp.o ep_work.o
