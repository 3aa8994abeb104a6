/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The part of the device ABI for on-demand paging. A device that has it shows
 * VERBENA_FEATURE_PAGING, and uses none of it until the driver creates an on-demand region.
 */
#ifndef RDMA_VERBENA_HW_PAGING_H
#define RDMA_VERBENA_HW_PAGING_H

#include <rdma/verbena_hw.h>

#define VERBENA_FEATURE_PAGING		_BITUL(18)

/*
 * An access flag of a plain MR. Its tree may have up to VERBENA_MAX_PAGING_LEVELS, its data may
 * start anywhere in the first leaf table, and the low bits of each entry are VERBENA_PTE_*.
 */
#define VERBENA_ACCESS_ON_DEMAND	0x040
#define VERBENA_MAX_PAGING_LEVELS	5

#define VERBENA_PTE_PRESENT		_BITULL(0)
#define VERBENA_PTE_WRITABLE		_BITULL(1)	/* only in a leaf */
#define VERBENA_PTE_FLAGS		(VERBENA_PTE_PRESENT | VERBENA_PTE_WRITABLE)

/*
 * The offset from the command ring of a __le32 that counts the adapter's sections. It is odd
 * during one. The adapter uses on-demand regions only in a section, which is short and never
 * waits for the driver, and it keeps no translation from one section to the next.
 *
 *	Adapter					Driver, to take a page or a table away
 *	Make the count odd			Clear the entry's flags, but not its address
 *	Fence					Fence
 *	Check the entries' flags		If the count is odd, wait until it changes
 *	Copy, by the entries' addresses		Clear the address, and unmap the page
 *	Make the count even
 *
 * So either the adapter finds the page missing, or the driver waits for the copy.
 */
#define VERBENA_SECTION_OFFSET		(VERBENA_ECHO_OFFSET + 64)

/*
 * A QP waits for the page at @offset, which counts from the start of the region. It will
 * probably go on to need the rest of @length too.
 */
struct verbena_page_fault {
	__le64 offset;
	__le32 length;
	__le32 key;			/* of the region, even if the QP used a window */
	__le32 qpn;
	__le32 serial;
	__u8 write;
	__u8 failed;			/* in the answer: the first page cannot be had */
	__u8 reserved[6];
};

static_assert(sizeof(struct verbena_page_fault) == 32);

#define VERBENA_FAULTS_PER_CMD		15

/*
 * The body of VERBENA_CMD_FETCH_FAULTS, which follows VERBENA_EV_PAGE_FAULT and is repeated while
 * it comes back full. Each fault is returned, in any order, as the body of
 * VERBENA_CMD_RESOLVE_FAULT. An answer for a QP that no longer waits is ignored.
 */
struct verbena_cmd_faults {
	__le32 count;
	__u8 reserved[12];
	struct verbena_page_fault faults[VERBENA_FAULTS_PER_CMD];
};

static_assert(sizeof(struct verbena_cmd_faults) == VERBENA_CMD_BODY);

#endif /* RDMA_VERBENA_HW_PAGING_H */
