/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The adapter and its ib_device. The verbs objects are in verbena_verbs.h.
 *
 * Lock order: lifecycle_lock, RTNL, event_lock, a verbs object's mutex, the command
 * queue's lock, fail_lock; then the spinlocks.
 */
#ifndef VERBENA_H
#define VERBENA_H

#include <linux/completion.h>
#include <linux/idr.h>
#include <linux/mutex.h>
#include <linux/netdevice.h>
#include <linux/refcount.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>
#include <rdma/verbena-abi.h>
#include <rdma/verbena_ring.h>

#include "verbena_bus.h"

#define VERBENA_NAME_PATTERN	"verbena%d"
#define VERBENA_PORT		1

/* A process maps a whole page, which has several doorbells if pages are large. */
#define VERBENA_DOORBELLS_PER_PAGE	(PAGE_SIZE / VERBENA_DOORBELL_STRIDE)
#define VERBENA_DOORBELL_PAGES		(VERBENA_BAR_DOORBELL_SIZE / PAGE_SIZE)

__printf(2, 3) __cold void verbena_record_refusal(long err, const char *fmt, ...);

#define verbena_dbg_line(ibdev, fmt, ...)	ibdev_dbg(ibdev, fmt "\n", ##__VA_ARGS__)

/*
 * Says why a request is refused, through dynamic debug and to a provider that asks. Evaluates
 * to @err, which is a negative errno or a pointer.
 */
#define verbena_refuse(ibdev, err, ...) ({				\
	typeof(err) refusal_ = (err);					\
									\
	verbena_dbg_line(ibdev, __VA_ARGS__);				\
	verbena_record_refusal((long)refusal_, __VA_ARGS__);		\
	refusal_;							\
})

/* Raised by the driver, for each object, once the adapter is dead and fenced. */
#define VERBENA_EV_DEAD		VERBENA_EV_COUNT

/* The part of a CQ, SRQ or QP by which an event finds it. */
struct verbena_obj {
	u32 id;
	refcount_t refs;
	struct completion released;
	/* May be called in any context. */
	void (*event)(struct verbena_obj *obj, u32 event);
};

/* What processes could otherwise use up, leaving none for the kernel's consumers. */
enum verbena_resource {
	VERBENA_RES_DOMAIN,		/* PDs and XRC domains */
	VERBENA_RES_KEY,		/* memory regions and windows */
	VERBENA_RES_CQ,
	VERBENA_RES_SRQ,
	VERBENA_RES_QP,
	VERBENA_RES_LISTENER,		/* iWARP */
	VERBENA_RESOURCES,
};

/* What the device has said of itself, checked. */
struct verbena_limits {
	struct verbena_queue_limits queues;
	u32 max_rd_atomic;
	u32 objects[VERBENA_RESOURCES];	/* that all processes together may have */
};

/* The state of verbena_workarounds.c. */
struct verbena_consumers {
	atomic_t initiators;		/* the kernel's connecting QPs, and their PDs */
	atomic_t pds;			/* all of the kernel's */
	atomic_t nvme_pds;		/* those of nvme-rdma */
	wait_queue_head_t wait;		/* woken when a count falls */
	struct task_struct *remover;	/* the task that unregisters the device */
	bool freed_elsewhere;		/* another task than that one has freed a PD */
};

struct verbena_cmdq {
	struct mutex lock;		/* one command at a time; protects @index */
	struct verbena_cmd *ring;	/* followed by the echo and the count of sections */
	dma_addr_t dma;
	u32 index;
	wait_queue_head_t wait;
};

/* The state of verbena_fault.c. */
struct verbena_paging {
	struct xarray regions;		/* on-demand, by key; its lock is for taking a reference */
	struct workqueue_struct *wq;
	struct work_struct fetch_work;
	atomic_t faults;		/* these two count what is being served */
	atomic_t prefetches;
	/* Fences an adapter that holds up an invalidation. It must run even during reclaim. */
	struct workqueue_struct *stall_wq;
	struct work_struct stall_work;
};

enum verbena_table_pool {
	VERBENA_POOL_SMALL,
	VERBENA_POOL_FULL,
	VERBENA_POOLS,
};

/* Lives from probe to removal. What a reset destroys is rebuilt by verbena_start(). */
struct verbena_adapter {
	const struct verbena_bus_ops *bus;
	struct device *bus_dev;		/* for DMA and the log; the ib_device's parent */
	struct verbena_bus_id bus_id;

	struct workqueue_struct *wq;
	struct dma_pool *table_pools[VERBENA_POOLS];
	u32 features;			/* VERBENA_FEATURE_* */
	struct verbena_cmd_device caps;
	struct verbena_limits limits;
	struct verbena_cmdq cmdq;

	struct verbena_eq *eqs;		/* 0 is for commands and asynchronous events */
	unsigned int num_eqs;
	bool eqs_running;

	struct xarray cqs;
	struct xarray srqs;
	struct xarray qps;
	struct verbena_paging paging;

	struct mutex lifecycle_lock;	/* starting and stopping; protects this group */
	bool started;
	bool wanted;			/* false while suspended, in reset or being removed */
	unsigned long restart_delay;	/* in jiffies; 0 unless the last start failed */
	char start_error[128];		/* the last one logged, so as not to repeat it */
	/* Where the next ib_device goes. @ib_net is a reference, or NULL for init_net. */
	char ib_name[IB_DEVICE_NAME_MAX];
	struct net *ib_net;

	struct mutex fail_lock;		/* protects changes of @dead and @status */
	bool dead;			/* set only after a fence */
	struct verbena_ib_status *status;
	struct delayed_work health_work;
	struct delayed_work suspect_work;
	struct delayed_work recovery_work;

	struct mutex event_lock;	/* protects @dev and its @reported */
	struct verbena_dev *dev;
	unsigned long pending_events;	/* a bit for each enum verbena_event */
	struct work_struct event_work;

	struct net_device *netdev;	/* NULL on InfiniBand; borrowed by a soft device */
	bool taken_down;		/* a soft device's port, by "verbena port down" */
};

/* Lives from one reset to the next. */
struct verbena_dev {
	struct ib_device ibdev;
	struct verbena_adapter *adapter;
	const struct verbena_link *link;
	void *link_data;		/* the link's own */
	u32 port_cap_flags;		/* IB_PORT_*, as query_port reports them */

	spinlock_t doorbell_lock;	/* protects @doorbell_users */
	unsigned int doorbell_users[VERBENA_DOORBELL_PAGES];
	struct ida domains;		/* PDs and XRC domains */
	atomic_t user_objects[VERBENA_RESOURCES];
	atomic_long_t dm_bytes;		/* device memory in use */
	atomic_t cookies;		/* the last one given to a kernel QP */
	bool deallocated;		/* the core has done ib_dealloc_device() */
	struct verbena_cmd_port reported;	/* the port as consumers were last told */
	struct verbena_consumers consumers;
};

/*
 * What a transport adds to the ib_device. The functions are optional and may sleep.
 * @event and @dead never run at the same time, nor before @start or after @stop.
 */
struct verbena_link {
	const struct ib_device_ops *ops;
	int (*start)(struct verbena_dev *dev);	/* before registration */
	void (*leave)(struct verbena_dev *dev);	/* before unregistration */
	void (*stop)(struct verbena_dev *dev);	/* after unregistration */
	void (*event)(struct verbena_dev *dev);	/* VERBENA_EV_IW_CM came */
	void (*dead)(struct verbena_dev *dev);	/* commands fail from now on */
};

extern const struct verbena_link verbena_ib_link;
extern const struct verbena_link verbena_iwarp_link;

static inline struct verbena_dev *to_vdev(struct ib_device *ibdev)
{
	return container_of(ibdev, struct verbena_dev, ibdev);
}

static inline struct verbena_adapter *to_adapter(struct ib_device *ibdev)
{
	return to_vdev(ibdev)->adapter;
}

static inline bool verbena_is_ib(const struct verbena_adapter *adapter)
{
	return adapter->caps.transport == VERBENA_TRANSPORT_IB;
}

static inline bool verbena_is_iwarp(const struct verbena_adapter *adapter)
{
	return adapter->caps.transport == VERBENA_TRANSPORT_IWARP;
}

/* Whether "rdma link add" made it; see verbena_soft.c. */
static inline bool verbena_is_soft(const struct verbena_adapter *adapter)
{
	return adapter->bus->link_deleted;
}

/* Whether the device stands in for a card that does not have @capability. */
static inline bool verbena_lacks(const struct verbena_adapter *adapter,
				 enum verbena_capability capability)
{
	return adapter->limits.queues.absent & capability;
}

static inline bool verbena_is_strict(const struct verbena_adapter *adapter)
{
	return adapter->features & VERBENA_FEATURE_STRICT;
}

static inline bool verbena_has_died(const struct verbena_adapter *adapter)
{
	return READ_ONCE(adapter->dead);
}

static inline u32 verbena_read_reg(struct verbena_adapter *adapter, enum verbena_reg reg)
{
	return adapter->bus->read(adapter, reg);
}

static inline void verbena_write_reg(struct verbena_adapter *adapter, enum verbena_reg reg,
				     u32 value)
{
	adapter->bus->write(adapter, reg, value);
}

/* verbena_cmd.c. Commands sleep. -EIO means that the adapter is dead and fenced. */
int verbena_cmdq_init(struct verbena_adapter *adapter);
void verbena_cmdq_enable(struct verbena_adapter *adapter);
int verbena_cmd_exec(struct verbena_adapter *adapter, u16 op, u32 *id,
		     const void *in, size_t in_len, void *out, size_t out_len);
void verbena_cmd_destroy(struct verbena_adapter *adapter, u16 op, u32 id);

static inline int verbena_cmd_set(struct verbena_adapter *adapter, u16 op, u32 id,
				  const void *in, size_t len)
{
	return verbena_cmd_exec(adapter, op, &id, in, len, NULL, 0);
}

static inline int verbena_cmd_query(struct verbena_adapter *adapter, u16 op, u32 id,
				    void *out, size_t len)
{
	return verbena_cmd_exec(adapter, op, &id, NULL, 0, out, len);
}

/* verbena_limits.c */
int verbena_limits_init(struct verbena_adapter *adapter);
int verbena_check_limit(struct ib_device *ibdev, const char *what, u64 value, u64 limit);
int verbena_charge(struct ib_device *ibdev, enum verbena_resource resource, bool user);
void verbena_uncharge(struct ib_device *ibdev, enum verbena_resource resource, bool user);

/* verbena_obj.c */
int verbena_obj_create(struct verbena_adapter *adapter, struct xarray *table,
		       struct verbena_obj *obj, u16 op, const void *in, size_t len);
void verbena_obj_destroy(struct verbena_adapter *adapter, struct xarray *table,
			 struct verbena_obj *obj);
struct verbena_obj *verbena_obj_get(struct xarray *table, u32 id);
void verbena_obj_put(struct verbena_obj *obj);
void verbena_obj_event(struct xarray *table, u32 id, u32 event);
void verbena_obj_broadcast(struct xarray *table, u32 event);

/* verbena_eq.c */
int verbena_eqs_start(struct verbena_adapter *adapter);
void verbena_eqs_stop(struct verbena_adapter *adapter);
unsigned int verbena_comp_vector_cpu(struct verbena_adapter *adapter, unsigned int comp_vector);

/* verbena_health.c */
void verbena_health_init(struct verbena_adapter *adapter);
void verbena_health_start(struct verbena_adapter *adapter, struct verbena_ib_status *status);
void verbena_health_stop(struct verbena_adapter *adapter);
void verbena_health_check(struct verbena_adapter *adapter);
void verbena_health_suspect(struct verbena_adapter *adapter);
void verbena_fence_off(struct verbena_adapter *adapter);
void verbena_fail(struct verbena_adapter *adapter, const char *why);

/* verbena_lifecycle.c */
void verbena_lifecycle_init(struct verbena_adapter *adapter);
int verbena_bring_up(struct verbena_adapter *adapter);
void verbena_take_down(struct verbena_adapter *adapter);
__printf(3, 4) int verbena_start_error(struct verbena_adapter *adapter, int err,
				       const char *fmt, ...);

/* verbena_device.c */
int verbena_register(struct verbena_adapter *adapter);
void verbena_unregister(struct verbena_adapter *adapter);
void verbena_put_namespace(struct verbena_adapter *adapter);
void verbena_format_firmware(const struct verbena_adapter *adapter, char *str, size_t size);

/* verbena_event.c */
void verbena_handle_event(struct verbena_adapter *adapter, u32 event, u32 id);
void verbena_port_init(struct verbena_adapter *adapter);
void verbena_port_event(struct verbena_adapter *adapter, u32 event);

/* verbena_port.c */
void verbena_port_sanitize(struct verbena_cmd_port *port);
void verbena_port_read(struct verbena_adapter *adapter, struct verbena_cmd_port *port);

/* verbena_soft.c */
void verbena_soft_describe(struct verbena_dev *dev);
int verbena_soft_configure(struct verbena_adapter *adapter);
struct net_device *verbena_port_netdev(struct verbena_adapter *adapter);
bool verbena_takes_gid(struct verbena_adapter *adapter, const struct ib_gid_attr *attr);

/* verbena_addresses.c */
struct verbena_addresses *verbena_addresses_start(struct verbena_adapter *adapter);
void verbena_addresses_stop(struct verbena_addresses *addrs);

/* verbena_counters.c */
int verbena_read_counters(struct verbena_adapter *adapter, u64 *values);
const char *verbena_counter_name(unsigned int counter);

/* verbena_netdev.c */
int verbena_netdev_attach(struct verbena_adapter *adapter);
void verbena_netdev_detach(struct verbena_adapter *adapter);
void verbena_netdev_destroy(struct verbena_adapter *adapter);

#endif /* VERBENA_H */
