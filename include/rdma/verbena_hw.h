/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The Verbena device ABI, shared by the driver, the provider and the adapter.
 *
 * Everything is little-endian, except addresses and immediate data, which are
 * byte strings in network order. Reserved fields are written as zero. Where the
 * verbs ABI already numbers something (QP states, attribute masks, access flags,
 * completion status, MTUs), the same numbers are used here.
 */
#ifndef RDMA_VERBENA_HW_H
#define RDMA_VERBENA_HW_H

#include <linux/build_bug.h>
#include <linux/const.h>
#include <linux/types.h>

/* From the range that QEMU keeps for experiments. */
#define VERBENA_PCI_VENDOR		0x1af4
#define VERBENA_PCI_DEVICE		0x10f0

#define VERBENA_MAGIC			0x42524556	/* "VERB" */
/* Changes only when old and new cannot work together; additions take a feature bit. */
#define VERBENA_HW_VERSION		1

/* The sizes of the device's fixed tables, and of what one request can carry. */
#define VERBENA_MAX_VECTORS		16
#define VERBENA_MAX_EQS			64
#define VERBENA_MAX_CONTEXTS		1024
#define VERBENA_MAX_GIDS		128
#define VERBENA_MAX_PKEYS		32
#define VERBENA_MAX_MACS		64
#define VERBENA_MAX_MESSAGE		0x80000000U
#define VERBENA_MAX_FAST_REG_PAGES	512
#define VERBENA_MAX_ETH_MTU		9216
#define VERBENA_MAX_TSO_FRAMES		64

/*
 * The most that a device may report in struct verbena_cmd_device, and what a device
 * without VERBENA_FEATURE_LIMITS has. Verbs go by what the device reports.
 */
#define VERBENA_MAX_SGE			30
#define VERBENA_MAX_INLINE		960
#define VERBENA_MAX_WR			32768
#define VERBENA_MAX_CQE			524288
#define VERBENA_MAX_RD_ATOMIC		16
#define VERBENA_MAX_LISTENERS		4096
#define VERBENA_MAX_PDS			0x1000000

/* The least that a device may report. The kernel's MAD layer cannot start with less. */
#define VERBENA_MIN_WR			512
#define VERBENA_MIN_SGE			2
#define VERBENA_MIN_MAX_CQE		2048

/* Registers */

#define VERBENA_BAR_REGS		0
#define VERBENA_BAR_REGS_SIZE		4096

/* All are 32 bits wide. */
enum verbena_reg {
	VERBENA_REG_MAGIC		= 0x00,
	VERBENA_REG_VERSION		= 0x04,
	VERBENA_REG_FEATURES		= 0x08,	/* VERBENA_FEATURE_*; ignore unknown bits */
	VERBENA_REG_STATE		= 0x0c,	/* enum verbena_hw_state */
	VERBENA_REG_CONTROL		= 0x10,	/* enum verbena_control */
	VERBENA_REG_CMD_RING_LO		= 0x18,
	VERBENA_REG_CMD_RING_HI		= 0x1c,
	VERBENA_REG_CMD_DOORBELL	= 0x20,	/* enum verbena_cmd_doorbell */
	VERBENA_REG_ECHO		= 0x24,	/* see VERBENA_ECHO_OFFSET */
	VERBENA_REG_STRICT_SEED		= 0x40,	/* with VERBENA_FEATURE_STRICT */
};

#define VERBENA_FEATURE_TSO		_BITUL(0)	/* VERBENA_SEND_TSO */
#define VERBENA_FEATURE_STATIC_RATE	_BITUL(1)	/* verbena_av.static_rate takes effect */
#define VERBENA_FEATURE_LIMITS		_BITUL(2)	/* see struct verbena_cmd_device */
#define VERBENA_FEATURE_ECHO		_BITUL(7)	/* VERBENA_REG_ECHO */
#define VERBENA_FEATURE_STRICT		_BITUL(16)	/* see verbena_hw_strict.h */
#define VERBENA_FEATURE_QP_OWNER	_BITUL(17)	/* verbena_cmd_qp.owner is kept */

/*
 * The adapter touches guest memory only when READY, so reading either other state proves
 * that DMA has stopped. The driver calls that a fence. The adapter raises vector 0 on
 * entering FATAL, and only a reset leaves that state.
 */
enum verbena_hw_state {
	VERBENA_HW_DISABLED		= 1,
	VERBENA_HW_READY		= 2,
	VERBENA_HW_FATAL		= 3,
};

enum verbena_control {
	VERBENA_CONTROL_RESET		= 1,	/* forget every object; to DISABLED */
	VERBENA_CONTROL_ENABLE		= 2,	/* adopt the command ring; to READY */
};

/*
 * Each QP is created with a context number, which selects a page of this BAR. Number 0 is
 * the kernel's. Writing the QP's 32-bit number to that page makes the adapter read the
 * QP's queues. The driver may give one number to several processes.
 */
#define VERBENA_BAR_DOORBELL		2
#define VERBENA_DOORBELL_STRIDE		4096
#define VERBENA_BAR_DOORBELL_SIZE	(VERBENA_MAX_CONTEXTS * VERBENA_DOORBELL_STRIDE)
#define VERBENA_KERNEL_CONTEXT		0

/* Buffers and rings */

#define VERBENA_TABLE_SHIFT		9
#define VERBENA_TABLE_ENTRIES		512
#define VERBENA_MAX_LEVELS		4
#define VERBENA_MIN_PAGE_SHIFT		12
#define VERBENA_MAX_PAGE_SHIFT		31

/*
 * With no levels, @addr is the bus address of a contiguous buffer. Otherwise it is
 * the root of a tree of __le64 bus addresses, @levels deep, whose leaves name pages
 * of 1 << @page_shift bytes. The root is contiguous and as long as it needs to be;
 * other tables have VERBENA_TABLE_ENTRIES. The data starts @offset bytes into the
 * first page. The adapter reads the tree at each use, for the life of the object.
 */
struct verbena_hw_buf {
	__le64 addr;
	__le32 offset;
	__u8 page_shift;
	__u8 levels;
	__u8 reserved[2];
};

static_assert(sizeof(struct verbena_hw_buf) == 16);

#define VERBENA_MIN_LOG_STRIDE		6
#define VERBENA_MAX_LOG_STRIDE		10

/*
 * A ring is 1 << @log_entries entries of 1 << @log_stride bytes and then one
 * struct verbena_ring_ctrl. It is aligned to its stride and starts out zeroed.
 */
struct verbena_hw_ring {
	struct verbena_hw_buf buf;
	__u8 log_entries;
	__u8 log_stride;
	__u8 reserved[6];
};

static_assert(sizeof(struct verbena_hw_ring) == 24);

/*
 * Indices count up through all 32 bits, and are masked to find an entry. They start just
 * short of the wrap, so that a mistake in handling it shows at once. When a QP goes to
 * RESET its owner zeroes the entries, and both sides start again.
 */
#define VERBENA_RING_START		0xffffff00U

/*
 * Every entry begins with a stamp, which does the job of a card's phase or owner bit. The
 * producer stores it last, with release order, and the entry at an index is valid when it
 * holds that index's stamp. A stamp is odd, so a zeroed entry is never valid.
 */
static inline __u32 verbena_stamp(__u32 index)
{
	return index << 1 | 1;
}

enum verbena_arm_kind {
	VERBENA_ARM_NEXT,
	VERBENA_ARM_SOLICITED,
	VERBENA_ARM_KINDS,
};

/*
 * To arm, store the consumer index in @index, then increment @seq, then fence.
 * The next entry that the adapter adds at or after @index raises one notification,
 * which disarms both kinds. Entries that were already in the ring raise none.
 */
struct verbena_arm {
	__le32 index;
	__le32 seq;
};

static_assert(sizeof(struct verbena_arm) == 8);

/* Three cache lines, each with one writer, that change at different rates. */
struct verbena_ring_ctrl {
	/* Written by the guest, for CQs and EQs. */
	__le32 consumed;	/* entries taken so far: index - VERBENA_RING_START */
	/* Written by a process on a strict port. Zero leaves the adapter to its timers. */
	__le32 released;	/* a send queue's requests that may begin, counted likewise */
	__le32 empty_polls;	/* of a CQ */
	__u8 reserved0[52];
	struct verbena_arm arm[VERBENA_ARM_KINDS];
	__u8 reserved1[48];

	/*
	 * Written by the adapter, for a QP's queues. It gives @wake a new value when
	 * it stops polling the queue. A poster stores its stamps, fences, and rings the
	 * doorbell unless this is the value that it last rang for. The first post to a
	 * send queue after creation or RESET always rings.
	 */
	__le32 wake;
	__le32 state;		/* enum verbena_qp_state */
	/* On a strict port: how many of a send queue's requests have got this far. */
	__le32 seen;
	__le32 begun;
	__le32 completed;
	__le32 reports;		/* see struct verbena_report */
	__le32 withheld;	/* in a CQ: completions that wait for more @empty_polls */
	/*
	 * While this is 1, a poster may leave out the fence. After it has gone back to 0 the
	 * adapter reads the queue once more, when every earlier store has long been visible.
	 */
	__le32 unfenced;
	__u8 reserved2[32];
};

static_assert(sizeof(struct verbena_ring_ctrl) == 192);

/* Addresses and keys */

enum verbena_transport {
	VERBENA_TRANSPORT_ROCE,
	VERBENA_TRANSPORT_IWARP,
	VERBENA_TRANSPORT_IB,
};

#define VERBENA_AV_GRH			_BITUL(0)	/* implied on RoCE */

/* An address vector. The source comes from the port's own tables. */
struct verbena_av {
	__u8 dgid[16];
	union {
		__u8 dmac[6];
		struct {
			__le16 dlid;
			__u8 path_bits;
		};
	};
	__u8 sgid_index;
	__u8 sl;
	__le32 flow_label;		/* the adapter uses the low 20 bits */
	__u8 hop_limit;
	__u8 traffic_class;
	__u8 flags;
	/*
	 * The most that the sender may put on the link, as an enum ib_rate. Zero, or
	 * a rate that the port does not exceed, sets no limit.
	 */
	__u8 static_rate;
};

static_assert(sizeof(struct verbena_av) == 32);

enum verbena_access {
	VERBENA_ACCESS_LOCAL_WRITE	= 0x001,
	VERBENA_ACCESS_REMOTE_WRITE	= 0x002,
	VERBENA_ACCESS_REMOTE_READ	= 0x004,
	VERBENA_ACCESS_REMOTE_ATOMIC	= 0x008,
	VERBENA_ACCESS_MW_BIND		= 0x010,
	VERBENA_ACCESS_ZERO_BASED	= 0x020,
	VERBENA_ACCESS_FLUSH_GLOBAL	= 0x100,
	VERBENA_ACCESS_FLUSH_PERSISTENT	= 0x200,
	VERBENA_ACCESS_RELAXED_ORDERING	= 0x100000,	/* only a strict port makes use of it */
};

/* The adapter picks the upper 24 bits of a key; the low 8 are the consumer's to change. */
#define VERBENA_KEY_SHIFT		8
/* The local DMA lkey: addresses are bus addresses. Only kernel QPs and SRQs may use it. */
#define VERBENA_RESERVED_LKEY		0x100

#define VERBENA_QPN_SMI			0
#define VERBENA_QPN_GSI			1
#define VERBENA_QPN_MULTICAST		0xffffff

/* Work requests */

enum verbena_op {
	VERBENA_OP_SEND			= 1,
	VERBENA_OP_SEND_IMM,
	VERBENA_OP_SEND_INV,
	VERBENA_OP_WRITE,
	VERBENA_OP_WRITE_IMM,
	VERBENA_OP_READ,
	VERBENA_OP_READ_INV,		/* iWARP: invalidates the sink's lkey */
	VERBENA_OP_CMP_SWAP,
	VERBENA_OP_FETCH_ADD,
	VERBENA_OP_ATOMIC_WRITE,
	VERBENA_OP_FLUSH,
	VERBENA_OP_LOCAL_INV,
	VERBENA_OP_REG_MR,
	VERBENA_OP_BIND_MW1,
	VERBENA_OP_BIND_MW2,
	/* Only in completions. */
	VERBENA_OP_RECV,
	VERBENA_OP_RECV_WRITE_IMM,
	VERBENA_OP_COUNT,
};

enum verbena_send_flags {
	VERBENA_SEND_FENCE		= 0x01,
	VERBENA_SEND_SIGNALED		= 0x02,
	VERBENA_SEND_SOLICITED		= 0x04,
	VERBENA_SEND_INLINE		= 0x08,
	VERBENA_SEND_CSUM		= 0x10,	/* raw QPs: fill in the sum at @csum */
	VERBENA_SEND_TSO		= 0x20,	/* and first cut the send into TCP frames */
};

enum verbena_flush_type {
	VERBENA_FLUSH_GLOBAL		= 0x1,
	VERBENA_FLUSH_PERSISTENT	= 0x2,
};

enum verbena_flush_level {
	VERBENA_FLUSH_RANGE,
	VERBENA_FLUSH_MR,
};

struct verbena_sge {
	__le64 addr;
	__le32 length;
	__le32 lkey;
};

static_assert(sizeof(struct verbena_sge) == 16);

/*
 * A send entry is this header, at most one extension, and then @num_sge entries or
 * @length inline bytes. UD, GSI and SMI sends take a struct verbena_av; the other
 * extensions name their operations below.
 */
struct verbena_send_wqe {
	__le32 stamp;
	__u8 op;
	__u8 flags;
	__u8 num_sge;
	__u8 strict;			/* VERBENA_STRICT_*, on a strict port */
	union {
		__be32 imm;
		__le32 invalidate_key;
		struct {
			__u8 type;
			__u8 level;
		} flush;
		struct {
			__le16 start;
			__le16 offset;
		} csum;
	};
	__le32 length;			/* of inline data, or of a FLUSH */
	union {
		/* For REG_MR and binds: the new start address and the new key. */
		struct {
			__le64 addr;
			__le32 key;
			__le32 xrc_srqn;
		} remote;
		struct {
			__le32 qpn;
			__le32 qkey;
			__le16 pkey_index;	/* GSI only */
		} ud;
		/* TCP's header is at @csum.start, and its sum is for the whole length. */
		struct {
			__le16 ip_start;
			__le16 headers;		/* their length, TCP's included */
			__le16 mss;
		} tso;
	};
};

static_assert(sizeof(struct verbena_send_wqe) == 32);

/* CMP_SWAP, FETCH_ADD; and ATOMIC_WRITE, whose eight bytes are @swap_add as stored. */
struct verbena_atomic_ext {
	__le64 swap_add;
	__le64 compare;
};

static_assert(sizeof(struct verbena_atomic_ext) == 16);

/* REG_MR. @buf has at most one level, which the adapter copies when it runs the request. */
struct verbena_reg_ext {
	struct verbena_hw_buf buf;
	__le64 length;
	__le32 access;
	__u8 reserved[4];
};

static_assert(sizeof(struct verbena_reg_ext) == 32);

/* BIND_MW1, BIND_MW2 */
struct verbena_bind_ext {
	__le64 length;
	__le32 mr_key;
	__le32 access;
};

static_assert(sizeof(struct verbena_bind_ext) == 16);

/*
 * A receive entry is this header and @num_sge entries. The adapter takes them in
 * order and copies each one out; the completion returns @tag.
 */
struct verbena_recv_wqe {
	__le32 stamp;
	__le32 tag;
	__u8 num_sge;
	__u8 reserved[7];
};

static_assert(sizeof(struct verbena_recv_wqe) == 16);

/* Completions */

enum verbena_wc_status {
	VERBENA_WC_SUCCESS		= 0,
	VERBENA_WC_LOC_LEN_ERR		= 1,
	VERBENA_WC_LOC_QP_OP_ERR	= 2,
	VERBENA_WC_LOC_PROT_ERR		= 4,
	VERBENA_WC_WR_FLUSH_ERR		= 5,
	VERBENA_WC_MW_BIND_ERR		= 6,
	VERBENA_WC_BAD_RESP_ERR		= 7,
	VERBENA_WC_LOC_ACCESS_ERR	= 8,
	VERBENA_WC_REM_INV_REQ_ERR	= 9,
	VERBENA_WC_REM_ACCESS_ERR	= 10,
	VERBENA_WC_REM_OP_ERR		= 11,
	VERBENA_WC_RETRY_EXC_ERR	= 12,
	VERBENA_WC_RNR_RETRY_EXC_ERR	= 13,
	VERBENA_WC_REM_ABORT_ERR	= 16,
	VERBENA_WC_FATAL_ERR		= 19,
	VERBENA_WC_RESP_TIMEOUT_ERR	= 20,
	VERBENA_WC_GENERAL_ERR		= 21,
};

enum verbena_cqe_flags {
	VERBENA_CQE_GRH			= 0x01,
	VERBENA_CQE_IMM			= 0x02,
	VERBENA_CQE_CSUM_OK		= 0x04,
	VERBENA_CQE_INV			= 0x08,
	VERBENA_CQE_VLAN		= 0x10,
	VERBENA_CQE_IPV4		= 0x20,	/* the GRH's last 20 bytes are an IPv4 header */
};

/* Unlike on a card, @op is valid in a failed completion too. It tells which queue it is for. */
struct verbena_cqe {
	__le32 stamp;
	__le32 cookie;			/* of the QP; for an XRC receive, of the SRQ */
	__le32 index;			/* a send's ring index, or a receive's tag */
	__u8 op;
	__u8 status;
	__u8 flags;
	__u8 reason;			/* vendor_err; only the adapter interprets it */
	__le32 qpn;
	__le32 byte_len;
	union {
		__be32 imm;
		__le32 invalidated_key;
	};
	__le32 src_qpn;
	__le64 timestamp;		/* ns since 1970, if the CQ asked for it */
	__le16 pkey_index;
	__le16 slid;
	__le16 vlan;
	__u8 sl;
	__u8 path_bits;
	__u8 smac[6];
	__u8 reserved[10];
};

static_assert(sizeof(struct verbena_cqe) == 64);

/* Events */

/* Completion events go to the CQ's own queue, and all others to queue 0. */
enum verbena_event {
	VERBENA_EV_COMMAND,		/* see VERBENA_CMD_DOORBELL_NOTIFY */
	VERBENA_EV_PORT,		/* something in VERBENA_CMD_QUERY_PORT changed */
	VERBENA_EV_PKEY_CHANGE,
	VERBENA_EV_CLIENT_REREGISTER,
	VERBENA_EV_IW_CM,		/* connection events wait to be fetched */
	VERBENA_EV_COMPLETION,
	VERBENA_EV_CQ_ERR,
	VERBENA_EV_SRQ_LIMIT,
	VERBENA_EV_SRQ_ERR,
	VERBENA_EV_COMM_EST,
	VERBENA_EV_SQ_DRAINED,
	VERBENA_EV_QP_STATE,		/* the adapter moved the QP; no verbs event is due */
	VERBENA_EV_QP_FATAL,		/* this and the next two also mean ERR */
	VERBENA_EV_QP_REQ_ERR,
	VERBENA_EV_QP_ACCESS_ERR,
	VERBENA_EV_LAST_WQE,
	VERBENA_EV_PAGE_FAULT,		/* see verbena_hw_paging.h; it names no object */
	VERBENA_EV_COUNT,
};

/* An event queue is armed with VERBENA_ARM_NEXT, and its notification is its interrupt. */
struct verbena_eqe {
	__le32 stamp;
	__le32 event;
	__le32 id;			/* of the CQ, SRQ or QP */
	__u8 reserved[52];
};

static_assert(sizeof(struct verbena_eqe) == 64);

/* Commands */

/* After a doorbell the adapter runs commands, in order, until it finds none stamped. */
enum verbena_cmd_doorbell {
	VERBENA_CMD_DOORBELL_RUN,
	VERBENA_CMD_DOORBELL_NOTIFY,	/* and then raises VERBENA_EV_COMMAND */
};

/* The comments name the member of struct verbena_cmd that each one uses. */
enum verbena_cmd_op {
	VERBENA_CMD_QUERY_DEVICE	= 1,	/* device */
	VERBENA_CMD_QUERY_PORT,			/* port */
	VERBENA_CMD_QUERY_COUNTERS,		/* counters, starting at number @id */
	VERBENA_CMD_SET_ETHERNET,		/* ethernet */
	VERBENA_CMD_SET_GID,			/* gid, at index @id */
	VERBENA_CMD_CLEAR_GID,
	VERBENA_CMD_CREATE_EQ,			/* eq; the driver picks @id; lasts until reset */
	VERBENA_CMD_CREATE_CQ,			/* cq */
	VERBENA_CMD_MODERATE_CQ,		/* moderation */
	VERBENA_CMD_RESIZE_CQ,			/* cq.ring */
	VERBENA_CMD_DESTROY_CQ,
	VERBENA_CMD_CREATE_MR,			/* mr; @id is the key */
	VERBENA_CMD_MODIFY_MR,			/* mr, all of it; the key stays */
	VERBENA_CMD_DESTROY_MR,
	VERBENA_CMD_CREATE_SRQ,			/* srq */
	VERBENA_CMD_ARM_SRQ,			/* srq.limit */
	VERBENA_CMD_RESIZE_SRQ,			/* srq.ring */
	VERBENA_CMD_QUERY_SRQ,			/* srq.limit */
	VERBENA_CMD_DESTROY_SRQ,
	VERBENA_CMD_CREATE_QP,			/* qp */
	VERBENA_CMD_MODIFY_QP,			/* qp_attr */
	VERBENA_CMD_QUERY_QP,			/* qp_attr: state, draining and the PSNs */
	VERBENA_CMD_DESTROY_QP,
	VERBENA_CMD_ATTACH_MCAST,		/* mcast, for QP @id */
	VERBENA_CMD_DETACH_MCAST,
	VERBENA_CMD_REPORT		= 0x40,	/* this and the next: see verbena_hw_strict.h */
	VERBENA_CMD_FETCH_REPORT,
	VERBENA_CMD_FETCH_FAULTS	= 0x48,	/* this and the next: see verbena_hw_paging.h */
	VERBENA_CMD_RESOLVE_FAULT,
	/* From here on, commands of one transport: see verbena_hw_link.h. */
	VERBENA_CMD_LINK_FIRST		= 0x80,
};

enum verbena_cmd_status {
	VERBENA_CMD_OK,
	VERBENA_CMD_UNKNOWN,		/* no such command on this port */
	VERBENA_CMD_INVALID,
	VERBENA_CMD_NO_OBJECT,
	VERBENA_CMD_NO_RESOURCES,
	VERBENA_CMD_BUSY,		/* other objects depend on it */
	VERBENA_CMD_BAD_STATE,
	VERBENA_CMD_ADDRESS_IN_USE,
	VERBENA_CMD_FAILED,
};

/* What a device can say that it lacks, to stand in for a card that does. */
enum verbena_capability {
	VERBENA_CAP_ATOMICS		= 0x001,
	VERBENA_CAP_FLUSH		= 0x002,	/* FLUSH and ATOMIC_WRITE */
	VERBENA_CAP_UC			= 0x004,
	VERBENA_CAP_XRC			= 0x008,
	VERBENA_CAP_RAW			= 0x010,	/* raw QPs for verbs users */
	VERBENA_CAP_WINDOW1		= 0x020,
	VERBENA_CAP_WINDOW2		= 0x040,
	VERBENA_CAP_SRQ_RESIZE		= 0x080,
	VERBENA_CAP_TIMESTAMPS		= 0x100,
	VERBENA_CAP_DEVICE_MEMORY	= 0x200,
	VERBENA_CAP_PAGING		= 0x400,	/* on-demand paging */
};

/*
 * With VERBENA_FEATURE_LIMITS, the fields from @max_wr on are valid, and each count of
 * objects is what the guest's processes may have: the device holds more, for the kernel.
 * Without it, the counts are all that there is.
 */
struct verbena_cmd_device {
	__u8 guid[8];
	__u8 mac[6];
	__u8 transport;
	__u8 reserved;
	__le64 clock;			/* now, on the clock of completion timestamps */
	__le64 max_mr_size;
	__le32 max_qp;
	__le32 max_cq;
	__le32 max_srq;
	__le32 max_mr;			/* windows count too */
	__le32 max_mcast_groups;
	__le32 max_mcast_qps;		/* in one group */
	__le32 num_counters;
	__le32 firmware;		/* major << 16 | minor << 8 | patch */
	__le32 max_wr;			/* in one work queue */
	__le32 max_cqe;
	__le32 max_sge;			/* in a send */
	__le32 max_inline;
	__le32 max_rd_atomic;
	__le32 max_listeners;		/* iWARP */
	__le32 max_recv_sge;
	__le32 max_read_sge;
	__le32 max_srq_wr;
	__le32 max_srq_sge;
	__le32 max_pd;
	__le32 absent;			/* enum verbena_capability */
};

static_assert(sizeof(struct verbena_cmd_device) == 112);

enum verbena_port_state {
	VERBENA_PORT_DOWN		= 1,
	VERBENA_PORT_INIT,
	VERBENA_PORT_ARMED,
	VERBENA_PORT_ACTIVE,
};

/* An Ethernet port has only a speed and @state, its carrier: DOWN or ACTIVE. */
struct verbena_cmd_port {
	__u8 state;
	__u8 lmc;
	__u8 sm_sl;
	__u8 subnet_timeout;
	__le16 lid;
	__le16 sm_lid;
	__u8 gid_prefix[8];
	__le16 pkeys[VERBENA_MAX_PKEYS];
	/* With VERBENA_FEATURE_PORT_SPEED. Without it a port runs at 100 Gb/s, as 4X EDR. */
	__le16 gbps;
	__u8 width;			/* enum verbena_width */
	__u8 lane_speed;		/* enum verbena_lane_speed */
	__u8 reserved[4];
};

static_assert(sizeof(struct verbena_cmd_port) == 88);

#define VERBENA_COUNTERS_PER_CMD	62

#define VERBENA_ETH_UP			_BITUL(0)
#define VERBENA_ETH_PROMISCUOUS		_BITUL(1)

/*
 * Claims @macs in place of the previous list; all multicast is received. A port whose list
 * is full is also promiscuous. Without VERBENA_ETH_UP, no RDMA packet or frame passes.
 * An address that another guest holds, here or in a GID, works once that guest lets go.
 */
struct verbena_cmd_ethernet {
	__le16 mtu;
	__u8 flags;
	__u8 num_macs;
	__u8 reserved[4];
	__u8 macs[VERBENA_MAX_MACS][6];
};

static_assert(sizeof(struct verbena_cmd_ethernet) == 392);

#define VERBENA_NO_VLAN			0xffff

/* RoCE and iWARP. An IPv4 address is mapped into IPv6. */
struct verbena_cmd_gid {
	__u8 gid[16];
	__u8 mac[6];
	__le16 vlan;
};

static_assert(sizeof(struct verbena_cmd_gid) == 24);

struct verbena_cmd_eq {
	struct verbena_hw_ring ring;
	__le32 vector;
	__u8 reserved[4];
};

static_assert(sizeof(struct verbena_cmd_eq) == 32);

#define VERBENA_CQ_TIMESTAMPS		_BITUL(0)
#define VERBENA_CQ_IGNORE_OVERRUN	_BITUL(1)	/* drop what does not fit */

/*
 * A CQ holds as many completions as its ring has entries. To resize, its owner
 * copies its part of the control block before the command and the pending entries,
 * to the same indices, after it, and neither polls nor arms in between. The adapter
 * copies nothing: it switches rings, or answers INVALID if the pending entries do not fit.
 */
struct verbena_cmd_cq {
	struct verbena_hw_ring ring;
	__le32 eq;
	__le32 flags;
	__le32 depth;			/* on a strict port, if not 0: it holds only this many */
	__u8 reserved[4];
};

static_assert(sizeof(struct verbena_cmd_cq) == 40);

/* Notify after @count completions or @period_us, whichever is first; 0 for at once. */
struct verbena_cmd_moderation {
	__le16 count;
	__le16 period_us;
};

static_assert(sizeof(struct verbena_cmd_moderation) == 4);

enum verbena_mr_type {
	VERBENA_MR_PLAIN,		/* with no levels, address 0 and length ~0: a DMA MR */
	VERBENA_MR_FAST_REG,		/* @length is a hint: the pages to make room for at once */
	VERBENA_MR_WINDOW1,		/* the windows need only @pd */
	VERBENA_MR_WINDOW2,
};

/* PDs and XRC domains are numbers that the driver picks. The adapter only compares them. */
struct verbena_cmd_mr {
	struct verbena_hw_buf buf;
	__le64 iova;
	__le64 length;
	__le32 pd;
	__le32 access;
	__u8 type;
	__u8 reserved[7];
};

static_assert(sizeof(struct verbena_cmd_mr) == 48);

/*
 * To resize, the owner first copies the entries that may be unconsumed to the same
 * indices of the new ring. The adapter copies nothing, and only switches rings.
 */
struct verbena_cmd_srq {
	struct verbena_hw_ring ring;
	__le32 context;
	__le32 pd;
	__le32 limit;
	__le32 xrcd;			/* 0 unless XRC, which alone uses the next two */
	__le32 cq;
	__le32 cookie;
};

static_assert(sizeof(struct verbena_cmd_srq) == 48);

enum verbena_qp_type {
	VERBENA_QP_SMI,
	VERBENA_QP_GSI,
	VERBENA_QP_RC,
	VERBENA_QP_UC,
	VERBENA_QP_UD,
	VERBENA_QP_RAW,			/* gets a copy of each frame that the port accepts */
	VERBENA_QP_XRC_INI,		/* has only @sq and @send_cq */
	VERBENA_QP_XRC_TGT,		/* has only @xrcd */
	VERBENA_QP_TYPES,
};

enum verbena_qp_state {
	VERBENA_QPS_RESET,
	VERBENA_QPS_INIT,
	VERBENA_QPS_RTR,
	VERBENA_QPS_RTS,
	VERBENA_QPS_SQD,
	VERBENA_QPS_SQE,
	VERBENA_QPS_ERR,
};

#define VERBENA_QP_SIGNAL_ALL		_BITUL(0)
#define VERBENA_QP_NO_MCAST_LOOPBACK	_BITUL(1)

/* Who created a QP, for the adapter's status and reports. */
struct verbena_owner {
	__le32 pid;			/* 0 for the kernel */
	char name[20];			/* of the process or module; it ends with a zero byte */
};

static_assert(sizeof(struct verbena_owner) == 24);

/* A ring with a @log_stride of 0 is absent, and so is an @srq of 0. */
struct verbena_cmd_qp {
	struct verbena_hw_ring sq;
	struct verbena_hw_ring rq;
	__le32 context;
	__le32 pd;
	__le32 send_cq;
	__le32 recv_cq;
	__le32 srq;
	__le32 xrcd;
	__le32 cookie;
	__u8 type;
	__u8 flags;
	__u8 reserved[2];
	struct verbena_owner owner;
};

static_assert(sizeof(struct verbena_cmd_qp) == 104);

/* The adapter ignores other bits, so the verbs mask can be passed as it is. */
enum verbena_qp_attr_mask {
	VERBENA_ATTR_SQD_NOTIFY		= 0x000004,
	VERBENA_ATTR_ACCESS		= 0x000008,
	VERBENA_ATTR_PKEY_INDEX		= 0x000010,
	VERBENA_ATTR_QKEY		= 0x000040,
	VERBENA_ATTR_AV			= 0x000080,
	VERBENA_ATTR_PATH_MTU		= 0x000100,
	VERBENA_ATTR_TIMEOUT		= 0x000200,
	VERBENA_ATTR_RETRY_CNT		= 0x000400,
	VERBENA_ATTR_RNR_RETRY		= 0x000800,
	VERBENA_ATTR_RQ_PSN		= 0x001000,
	VERBENA_ATTR_MAX_RD_ATOMIC	= 0x002000,
	VERBENA_ATTR_MIN_RNR_TIMER	= 0x008000,
	VERBENA_ATTR_SQ_PSN		= 0x010000,
	VERBENA_ATTR_MAX_DEST_RD_ATOMIC	= 0x020000,
	VERBENA_ATTR_DEST_QPN		= 0x100000,
};

/*
 * Unless @state is RESET or ERR, the command says BAD_STATE if the QP is no longer
 * in @cur_state, and returns the true one there. Flushes for ERR are in their CQs,
 * and nothing more follows RESET, by the time that the command is done.
 */
struct verbena_cmd_qp_attr {
	struct verbena_av av;
	__le32 mask;
	__le32 access;
	__le32 qkey;
	__le32 dest_qpn;
	__le32 rq_psn;
	__le32 sq_psn;
	__le16 pkey_index;
	__u8 cur_state;
	__u8 state;
	__u8 path_mtu;			/* 128 << path_mtu bytes */
	__u8 timeout;
	__u8 retry_cnt;
	__u8 rnr_retry;
	__u8 min_rnr_timer;
	__u8 max_rd_atomic;
	__u8 max_dest_rd_atomic;
	__u8 sqd_notify;
	__u8 draining;
	__u8 reserved[3];
};

static_assert(sizeof(struct verbena_cmd_qp_attr) == 72);

struct verbena_cmd_mcast {
	__u8 gid[16];
};

static_assert(sizeof(struct verbena_cmd_mcast) == 16);

#define VERBENA_CMD_SLOTS		32
#define VERBENA_CMD_BODY		496
/* For @done. It is even, so it cannot be mistaken for a stamp. */
#define VERBENA_CMD_WATCHED		2

/*
 * The command ring is VERBENA_CMD_SLOTS of these, contiguous, aligned to 4 KiB and
 * zeroed, with no control block. The adapter answers in place and then copies
 * @stamp to @done. A create command returns the new object's number in @id; it is
 * never 0, except for the SMI QP, and is not used again for a long time.
 *
 * While the adapter polls the next slot, it may set that slot's @done to
 * VERBENA_CMD_WATCHED, so one slot is always left free. A driver that stamps,
 * fences and then finds the mark need not ring.
 */
struct verbena_cmd {
	__le32 stamp;
	__le32 done;
	__le16 op;
	__le16 status;
	__le32 id;
	union {
		struct verbena_cmd_device device;
		struct verbena_cmd_port port;
		__le64 counters[VERBENA_COUNTERS_PER_CMD];
		struct verbena_cmd_ethernet ethernet;
		struct verbena_cmd_gid gid;
		struct verbena_cmd_eq eq;
		struct verbena_cmd_cq cq;
		struct verbena_cmd_moderation moderation;
		struct verbena_cmd_mr mr;
		struct verbena_cmd_srq srq;
		struct verbena_cmd_qp qp;
		struct verbena_cmd_qp_attr qp_attr;
		struct verbena_cmd_mcast mcast;
		__u8 body[VERBENA_CMD_BODY];
	};
};

static_assert(sizeof(struct verbena_cmd) == 512);

/*
 * While it is READY, the adapter answers a write to VERBENA_REG_ECHO by storing the same
 * value as a __le32 at this offset from the command ring, which is just past its end. A
 * driver can thus see that the adapter is well without reading a register.
 */
#define VERBENA_ECHO_OFFSET		(VERBENA_CMD_SLOTS * sizeof(struct verbena_cmd))

#endif /* RDMA_VERBENA_HW_H */
