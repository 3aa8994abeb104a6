// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Events and answers that no sound adapter gives. Its completions are in the ring's suite. */

#include <kunit/test.h>
#include <linux/module.h>

#include "../drivers/infiniband/hw/verbena/verbena_odp.h"
#include "../drivers/infiniband/hw/verbena/verbena_verbs.h"

/* Each kind of object has numbers of its own, so one number can name all three. */
#define ID	7

enum recipient { NOBODY, DEVICE, CQ, SRQ, QP, RECIPIENTS };

static const u8 recipients[VERBENA_EV_COUNT] = {
	[VERBENA_EV_PORT]		= DEVICE,
	[VERBENA_EV_PKEY_CHANGE]	= DEVICE,
	[VERBENA_EV_CLIENT_REREGISTER]	= DEVICE,
	[VERBENA_EV_IW_CM]		= DEVICE,
	[VERBENA_EV_COMPLETION]		= CQ,
	[VERBENA_EV_CQ_ERR]		= CQ,
	[VERBENA_EV_SRQ_LIMIT]		= SRQ,
	[VERBENA_EV_SRQ_ERR]		= SRQ,
	[VERBENA_EV_COMM_EST]		= QP,
	[VERBENA_EV_SQ_DRAINED]		= QP,
	[VERBENA_EV_QP_STATE]		= QP,
	[VERBENA_EV_QP_FATAL]		= QP,
	[VERBENA_EV_QP_REQ_ERR]		= QP,
	[VERBENA_EV_QP_ACCESS_ERR]	= QP,
	[VERBENA_EV_LAST_WQE]		= QP,
};

struct listener {
	struct verbena_obj obj;
	struct xarray *table;
	unsigned int calls;
	u32 event;
};

struct fixture {
	struct device bus_dev;
	struct verbena_adapter adapter;
	struct listener objects[RECIPIENTS];
	unsigned int questions;		/* to the bus, of whether DMA has stopped */
};

static void hear(struct verbena_obj *obj, u32 event)
{
	struct listener *listener = container_of(obj, struct listener, obj);

	listener->calls++;
	listener->event = event;
}

static void leave_pending(struct work_struct *work)
{
}

static int adapter_test_init(struct kunit *test)
{
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);
	int err = 0;

	if (!f)
		return -ENOMEM;

	test->priv = f;
	f->adapter.bus_dev = &f->bus_dev;
	f->adapter.wq = system_long_wq;
	init_waitqueue_head(&f->adapter.cmdq.wait);
	INIT_WORK(&f->adapter.event_work, leave_pending);
	f->objects[CQ].table = &f->adapter.cqs;
	f->objects[SRQ].table = &f->adapter.srqs;
	f->objects[QP].table = &f->adapter.qps;

	for (struct listener *object = &f->objects[CQ]; object <= &f->objects[QP]; object++) {
		object->obj.event = hear;
		refcount_set(&object->obj.refs, 1);
		xa_init_flags(object->table, XA_FLAGS_LOCK_IRQ);
		err = err ?: xa_insert_irq(object->table, ID, &object->obj, GFP_KERNEL);
	}
	return err;
}

static void adapter_test_exit(struct kunit *test)
{
	struct fixture *f = test->priv;

	if (!f)
		return;

	cancel_work_sync(&f->adapter.event_work);
	for (int kind = CQ; kind <= QP; kind++)
		xa_destroy(f->objects[kind].table);
}

static void expect_delivery(struct kunit *test, u32 event, u32 id, enum recipient to)
{
	struct fixture *f = test->priv;

	verbena_handle_event(&f->adapter, event, id);

	KUNIT_EXPECT_EQ_MSG(test, xchg(&f->adapter.pending_events, 0),
			    to == DEVICE ? BIT(event) : 0, "event %#x, id %#x", event, id);
	for (int kind = CQ; kind <= QP; kind++) {
		struct listener *object = &f->objects[kind];

		KUNIT_EXPECT_EQ_MSG(test, object->calls, kind == to, "event %#x, id %#x, kind %d",
				    event, id, kind);
		KUNIT_EXPECT_TRUE(test, !object->calls || object->event == event);
		KUNIT_EXPECT_EQ(test, refcount_read(&object->obj.refs), 1);
		object->calls = 0;
	}
}

static void an_event_reaches_only_its_own_kind_of_object(struct kunit *test)
{
	for (u32 event = 0; event < VERBENA_EV_COUNT; event++)
		expect_delivery(test, event, ID, recipients[event]);
}

static void a_number_that_names_nothing_reaches_no_object(struct kunit *test)
{
	static const u32 ids[] = { 0, ID + 1, ID | BIT(6), ID | BIT(24), ID | BIT(31), U32_MAX };

	for (u32 event = 0; event < VERBENA_EV_COUNT; event++)
		for (int i = 0; i < ARRAY_SIZE(ids); i++)
			expect_delivery(test, event, ids[i],
					recipients[event] == DEVICE ? DEVICE : NOBODY);
}

/* VERBENA_EV_DEAD above all: it would have queues flushed that the adapter still writes. */
static void an_unknown_event_reaches_nobody(struct kunit *test)
{
	for (u32 event = VERBENA_EV_DEAD; event < 2 * BITS_PER_LONG; event++)
		expect_delivery(test, event, ID, NOBODY);
	for (u32 event = 0; event < VERBENA_EV_COUNT; event++)
		for (int bit = 8; bit < 32; bit++)
			expect_delivery(test, event | BIT(bit), ID, NOBODY);
}

static void a_qp_number_must_fit_its_type(struct kunit *test)
{
	static const struct {
		u32 qpn;
		bool smi, gsi, other;
	} rows[] = {
		{ 0, .smi = true }, { 1, .gsi = true }, { 2, .other = true },
		{ 0xfffffe, .other = true }, { 0xffffff }, { 0x1000000 }, { 0x1000001 },
		{ U32_MAX },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++)
		for (int type = 0; type < VERBENA_QP_TYPES; type++)
			KUNIT_EXPECT_EQ_MSG(test, verbena_qp_number_fits(type, rows[i].qpn),
					    type == VERBENA_QP_SMI ? rows[i].smi :
					    type == VERBENA_QP_GSI ? rows[i].gsi : rows[i].other,
					    "type %d, number %#x", type, rows[i].qpn);
}

static void port_attributes_are_cut_to_size(struct kunit *test)
{
	const struct verbena_cmd_port largest = {
		.state = IB_PORT_ACTIVE, .lmc = 7, .sm_sl = 15, .subnet_timeout = 31,
	};
	struct verbena_cmd_port port = {
		.state = U8_MAX, .lmc = U8_MAX, .sm_sl = U8_MAX, .subnet_timeout = U8_MAX,
	};

	verbena_port_sanitize(&port);
	KUNIT_EXPECT_MEMEQ(test, &port, &largest, sizeof(port));
	port.state = 0;
	verbena_port_sanitize(&port);
	KUNIT_EXPECT_EQ(test, port.state, IB_PORT_DOWN);
}

static void an_adapter_without_limits_has_those_of_abi_1(struct kunit *test)
{
	struct verbena_adapter *adapter = &((struct fixture *)test->priv)->adapter;

	adapter->caps.max_qp = cpu_to_le32(800);
	adapter->caps.absent = cpu_to_le32(U32_MAX);
	KUNIT_ASSERT_EQ(test, verbena_limits_init(adapter), 0);
	KUNIT_EXPECT_MEMEQ(test, &adapter->limits.queues, &verbena_abi_limits,
			   sizeof(verbena_abi_limits));
	/* It keeps no reserve for the kernel, so the driver does. */
	KUNIT_EXPECT_EQ(test, adapter->limits.objects[VERBENA_RES_QP], 700);
}

static void reported_limits_are_cut_to_the_abi(struct kunit *test)
{
	struct verbena_adapter *adapter = &((struct fixture *)test->priv)->adapter;

	adapter->features = VERBENA_FEATURE_LIMITS;
	KUNIT_EXPECT_EQ(test, verbena_limits_init(adapter), -EINVAL);

	memset(&adapter->caps, 0xff, sizeof(adapter->caps));
	adapter->caps.absent = 0;
	KUNIT_ASSERT_EQ(test, verbena_limits_init(adapter), 0);
	KUNIT_EXPECT_MEMEQ(test, &adapter->limits.queues, &verbena_abi_limits,
			   sizeof(verbena_abi_limits));
	KUNIT_EXPECT_EQ(test, adapter->limits.max_rd_atomic, VERBENA_MAX_RD_ATOMIC);
	KUNIT_EXPECT_EQ(test, adapter->limits.objects[VERBENA_RES_QP], INT_MAX);
}

static bool stops_at_third_question(struct verbena_adapter *adapter)
{
	unsigned int questions = ++container_of(adapter, struct fixture, adapter)->questions;

	/* So that a wait which ignores the answer ends too. */
	adapter->dead = questions > 3;
	return questions >= 3;
}

static void an_invalidation_does_not_wait_for_a_dead_adapters_fence(struct kunit *test)
{
	static const struct verbena_bus_ops bus = { .dma_has_stopped = stops_at_third_question };
	__le32 *ring = kunit_kzalloc(test, VERBENA_SECTION_OFFSET + sizeof(*ring), GFP_KERNEL);
	struct fixture *f = test->priv;

	if (!IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING)) {
		kunit_mark_skipped(test, "the kernel has no on-demand paging");
		return;
	}
	KUNIT_ASSERT_NOT_NULL(test, ring);
	f->adapter.bus = &bus;
	f->adapter.cmdq.ring = (void *)ring;

	verbena_await_section(&f->adapter);
	KUNIT_EXPECT_EQ(test, f->questions, 0);

	ring[VERBENA_SECTION_OFFSET / sizeof(*ring)] = cpu_to_le32(1);
	verbena_await_section(&f->adapter);
	KUNIT_EXPECT_EQ(test, f->questions, 3);
}

static struct kunit_case adapter_test_cases[] = {
	KUNIT_CASE(an_event_reaches_only_its_own_kind_of_object),
	KUNIT_CASE(a_number_that_names_nothing_reaches_no_object),
	KUNIT_CASE(an_unknown_event_reaches_nobody),
	KUNIT_CASE(a_qp_number_must_fit_its_type),
	KUNIT_CASE(port_attributes_are_cut_to_size),
	KUNIT_CASE(an_adapter_without_limits_has_those_of_abi_1),
	KUNIT_CASE(reported_limits_are_cut_to_the_abi),
	KUNIT_CASE(an_invalidation_does_not_wait_for_a_dead_adapters_fence),
	{}
};

static struct kunit_suite adapter_test_suite = {
	.name = "verbena_adapter",
	.init = adapter_test_init,
	.exit = adapter_test_exit,
	.test_cases = adapter_test_cases,
};

kunit_test_suite(adapter_test_suite);

MODULE_DESCRIPTION("KUnit tests of Verbena's distrust of its adapter");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_IMPORT_NS("EXPORTED_FOR_KUNIT_TESTING");
