// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A region far larger than any guest here. Its page tree has only the branches in use. */
#include "harness/test.h"

#define TIB		BIT_ULL(40)
#define LEVELS		VERBENA_MAX_LEVELS

/* Returns the byte at @offset of the region, after giving it a page if it has none. */
static u8 *grow_to(struct guest *guest, __le64 *root, u64 offset)
{
	void *next = root;

	for (int level = LEVELS - 1; level >= 0; level--) {
		u64 index = offset / GUEST_PAGE >> level * VERBENA_TABLE_SHIFT;
		__le64 *entry = (__le64 *)next + index % VERBENA_TABLE_ENTRIES;

		if (!*entry)
			*entry = htole64(guest_bus(guest, guest_alloc(guest, GUEST_PAGE, GUEST_PAGE)));
		next = guest->ram + (le64toh(*entry) - GUEST_RAM_BUS);
	}
	return (u8 *)next + offset % GUEST_PAGE;
}

static void a_tebibyte_of_small_pages(void **state)
{
	/* Each WRITE crosses from one table to the next, at ever higher levels. */
	static const u64 starts[] = { BIT_ULL(21) - 8, BIT_ULL(30) - 8, BIT_ULL(39) - 8, TIB - 16 };
	struct verbena_cmd cmd = { .mr = {
		.buf = { .page_shift = VERBENA_MIN_PAGE_SHIFT, .levels = LEVELS },
		.length = htole64(TIB),
		.pd = htole32(GUEST_PD),
		.access = htole32(ACCESS_ALL),
	} };
	struct end a, b;
	__le64 *root;
	u32 key;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	root = guest_alloc(b.guest, GUEST_PAGE, GUEST_PAGE);
	cmd.mr.buf.addr = htole64(guest_bus(b.guest, root));
	key = guest_run(b.guest, VERBENA_CMD_CREATE_MR, 0, &cmd);

	for_each_in(start, starts) {
		const u8 *second = grow_to(b.guest, root, *start + 8);
		const u8 *first = grow_to(b.guest, root, *start);

		mr_fill(a.mr, 0, 16, *start);
		post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 16),
		     .remote = { *start, key });
		expect_wc(a.cq, 0, SUCCESS);
		assert_memory_equal(first, a.mr->data, 8);
		assert_memory_equal(second, a.mr->data + 8, 8);
	}
	post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 16), .remote = { TIB - 15, key });
	expect_wc(a.cq, 0, REM_ACCESS_ERR);
}

RUN_TESTS(SIM_TEST(a_tebibyte_of_small_pages))
