// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A guest that misbehaves harms only itself. Two others keep working beside it. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harness/model.h"
#include "harness/test.h"

struct scene {
	struct sim *sim;
	struct guest *bad;
	struct model bystanders;
	u64 seed;
};

static int scene_setup(void **state)
{
	struct scene *scene = must_alloc(sizeof(*scene));
	struct model *model = &scene->bystanders;

	scene->sim = sim_create();
	scene->bad = sim_guest(scene->sim);
	model_init(model, sim_guest(scene->sim), sim_guest(scene->sim), VERBENA_QP_RC, 32 << 10, 1);
	qp_connect(model->requester.qp, model->responder.qp);
	*state = scene;
	return 0;
}

static int scene_teardown(void **state)
{
	struct scene *scene = *state;

	model_destroy(&scene->bystanders);
	sim_destroy(scene->sim);
	free(scene);
	return 0;
}

#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, scene_setup, scene_teardown)

static void expect_bystanders_unharmed(struct scene *scene)
{
	model_post(&scene->bystanders);
	model_check(&scene->bystanders);
}

static void expect_working(struct guest *guest)
{
	struct end a = end_create(guest, VERBENA_QP_RC), b = end_create(guest, VERBENA_QP_RC);

	qp_connect(a.qp, b.qp);
	expect_traffic(&a, &b, 9000);
}

/* Mostly small numbers and a few flipped bytes, which get further than noise does. */
static void spoil(u64 *seed, void *memory, size_t length)
{
	u8 *bytes = memory;

	for (u64 flips = 1 + random_below(seed, 3); flips; flips--)
		bytes[random_below(seed, length)] = random_below(seed, BIT(random_below(seed, 9)));
}

static void garbage_commands(void **state)
{
	struct scene *scene = *state;
	struct end end = end_create(scene->bad, VERBENA_QP_RC);
	const u32 ids[] = { 0, 1, end.qp->qpn, end.cq->id, end.mr->key, ~0U };
	unsigned int refused = 0;

	for (unsigned int i = 0; i < 5000; i++) {
		struct verbena_cmd cmd = {};
		int status;

		if (i % 2)
			random_fill(&scene->seed, cmd.body, sizeof(cmd.body));
		spoil(&scene->seed, cmd.body, 80);
		status = guest_try(scene->bad, random_below(&scene->seed, i % 8 ? 27 : 256),
				   ids[random_below(&scene->seed, ARRAY_SIZE(ids))], &cmd);
		assert_in_range(status, VERBENA_CMD_OK, VERBENA_CMD_FAILED);
		refused += !!status;
		if (!(i % 500))
			expect_bystanders_unharmed(scene);
	}
	assert_in_range(refused, 1000, 4900);
	guest_probe(scene->bad);
	expect_working(scene->bad);
}

static void garbage_descriptors(void **state)
{
	static const enum verbena_qp_type types[] = {
		VERBENA_QP_RC, VERBENA_QP_UC, VERBENA_QP_UD, VERBENA_QP_RAW,
	};
	struct scene *scene = *state;
	struct end good = end_create(scene->bad, VERBENA_QP_RC);
	struct end peer = end_create(scene->bad, VERBENA_QP_RC);

	/* Another process's, in a PD of its own. */
	qp_connect(good.qp, peer.qp);
	for_each_in(type, types) {
		struct mr_spec spec = { .region.length = 20000, .pd = GUEST_PD + 1 };
		struct guest_mr *mr = guest_create_mr(scene->bad, &spec);
		struct guest_cq *cq = guest_create_cq(scene->bad, NULL);
		struct guest_qp *qp = guest_create_qp(scene->bad, *type,
						      &(struct qp_spec){ cq, .pd = spec.pd });

		mr_fill(mr, 0, mr->length, 1);
		qp_aim(qp, qp);
		for (unsigned int i = 0; i < 500; i++) {
			struct verbena_send_wqe *wqe;

			qp_move_to(qp, VERBENA_QPS_RESET);
			qp_start(qp);
			post_recv(qp, 0, mr_sge(mr, 0, 4096));
			if (i % 4 == 3)
				spoil(&scene->seed,
				      verbena_ring_entry(&qp->rq.ring, VERBENA_RING_START), 32);
			assert_int_equal(post_prepare(qp, &(struct work){
				.op = VERBENA_OP_SEND,
				.local = mr_sge(i % 8 ? mr : peer.mr, 0, 64),
				.remote = mr_at(i % 3 ? mr : peer.mr, 8),
			}, &wqe), 0);
			wqe->op = i % 2 ? VERBENA_OP_SEND : random_below(&scene->seed, 20);
			spoil(&scene->seed, &wqe->op, 76);
			post_commit(qp);
			sim_run(scene->sim, 100 * NSEC_PER_USEC);
		}
		expect_bystanders_unharmed(scene);
	}
	assert_true(is_zero(peer.mr->data, END_MEMORY));
	expect_traffic(&good, &peer, 100);
}

static void garbage_in_the_control_blocks(void **state)
{
	struct scene *scene = *state;

	for (unsigned int i = 0; i < 20; i++) {
		struct end end = end_create(scene->bad, VERBENA_QP_RC);

		qp_aim(end.qp, end.qp);
		qp_start(end.qp);
		for (unsigned int k = 0; k < 64; k++)
			post(end.qp, .op = VERBENA_OP_WRITE);
		random_fill(&scene->seed, end.cq->ring.ring.ctrl, sizeof(struct verbena_ring_ctrl));
		random_fill(&scene->seed, end.qp->sq.wq.ring.ctrl,
			    sizeof(struct verbena_ring_ctrl));
		guest_resize_cq(end.cq, 32);
		sim_settle(scene->sim);
	}
	expect_bystanders_unharmed(scene);
	expect_working(scene->bad);
}

static void garbage_page_lists(void **state)
{
	struct scene *scene = *state;
	struct guest *other = scene->bystanders.responder.qp->guest;
	struct end a = end_create(scene->bad, VERBENA_QP_RC);
	struct end b = end_create(scene->bad, VERBENA_QP_RC);
	const u64 addresses[] = {
		0, -4096ULL, -1ULL, GUEST_RAM_BUS - 4096, GUEST_RAM_BUS + GUEST_RAM_SIZE - 1,
		BIT_ULL(63), (uintptr_t)other->ram, (uintptr_t)scene,
	};

	for_each_in(address, addresses) {
		for (u8 levels = 1; levels <= 2; levels++) {
			struct mr_spec spec = { .region = { .length = 30000, .levels = levels } };
			struct guest_mr *mr = guest_create_mr(scene->bad, &spec);
			u64 root = le64toh(mr->region->buf.addr) - GUEST_RAM_BUS;

			*(__le64 *)(scene->bad->ram + root) = htole64(*address);
			ends_reconnect(&a, &b);
			post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(mr, 0, 30000),
			     .remote = mr_at(b.mr, 0));
			expect_wc(a.cq, 0, LOC_PROT_ERR);
			ends_reconnect(&a, &b);
			post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 30000),
			     .remote = mr_at(mr, 0));
			assert_int_not_equal(cq_wait(a.cq).cqe.status, VERBENA_WC_SUCCESS);
		}
	}
	expect_bystanders_unharmed(scene);
}

static void rings_that_are_unmapped(void **state)
{
	struct scene *scene = *state;

	for (unsigned int which = 0; which < 3; which++) {
		struct end peer = end_create(scene->bad, VERBENA_QP_RC);
		struct region *rings[3];
		struct end end;

		scene->bad->rings_own_mapping = true;
		end = end_create(scene->bad, VERBENA_QP_RC);
		scene->bad->rings_own_mapping = false;
		rings[0] = end.qp->sq_region;
		rings[1] = end.qp->rq_region;
		rings[2] = end.cq->region;
		qp_connect(end.qp, peer.qp);
		region_unmap(rings[which]);

		post_recv(end.qp, 0, mr_sge(end.mr, 0, 8));
		post(which ? peer.qp : end.qp, .op = VERBENA_OP_SEND);
		expect_event(scene->bad, QP_FATAL, end.qp->qpn);
		expect_state(end.qp, ERR);
	}
	expect_bystanders_unharmed(scene);
	expect_working(scene->bad);
}

static void doorbells_of_another_context(void **state)
{
	struct scene *scene = *state;
	struct end end = end_create(scene->bad, VERBENA_QP_RC);
	struct verbena_send_wqe *wqe;

	qp_aim(end.qp, end.qp);
	qp_start(end.qp);
	sim_settle(scene->sim);
	assert_int_equal(post_prepare(end.qp, &(struct work){ .op = VERBENA_OP_WRITE }, &wqe), 0);
	assert_true(verbena_sq_commit(&end.qp->sq));
	for (unsigned int i = 0; i < 5000; i++)
		guest_doorbell(scene->bad, GUEST_CONTEXT + 1,
			       i % 2 ? end.qp->qpn : random_next(&scene->seed));
	expect_bystanders_unharmed(scene);
	expect_no_wc(end.cq);
	expect_counter(scene->bad, BAD_DOORBELL, 5000);

	guest_doorbell(scene->bad, GUEST_CONTEXT, end.qp->qpn);
	expect_wc(end.cq, 0, SUCCESS);
}

static void addresses_of_another_port(void **state)
{
	struct scene *scene = *state;
	struct guest *victim = scene->bystanders.responder.qp->guest;
	struct verbena_cmd claim = { .ethernet = { htole16(1500), VERBENA_ETH_UP, 1 } };
	struct end end = end_create(scene->bad, VERBENA_QP_RC);

	assert_int_equal(guest_set_gid(scene->bad, 5, victim->gids[0], VERBENA_NO_VLAN),
			 VERBENA_CMD_OK);

	/* It has the right QPN and PSN, but not the right source. */
	qp_aim(end.qp, scene->bystanders.responder.qp);
	qp_start(end.qp);
	post(end.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(end.mr, 0, 100),
	     .remote = mr_at(scene->bystanders.responder.mr, 0));
	expect_wc(end.cq, 0, RETRY_EXC_ERR);

	memcpy(claim.ethernet.macs[0], victim->device.mac, sizeof(victim->device.mac));
	guest_run(scene->bad, VERBENA_CMD_SET_ETHERNET, 0, &claim);
	expect_bystanders_unharmed(scene);
}

/* Past the command ring, which would make a million commands slow. Returns how many it made. */
static u32 create_all(struct device *dev, const struct verbena_cmd *pattern,
		      enum verbena_cmd_status (*create)(struct device *, struct verbena_cmd *))
{
	enum verbena_cmd_status status;
	struct verbena_cmd cmd;
	u32 count = 0;

	for (cmd = *pattern; !(status = create(dev, &cmd)); count++)
		assert_true(count < WITH_RESERVE(DEVICE_MAX_MRS));
	assert_int_equal(status, VERBENA_CMD_NO_RESOURCES);
	return count;
}

static void the_memory_limit(void **state)
{
	struct scene *scene = *state;
	struct device *dev = sim_device(scene->bad);
	struct key_user kernel = { .dev = dev, .kernel = true };
	struct verbena_cmd qp = { .qp = { .type = VERBENA_QP_XRC_TGT, .xrcd = htole32(1) } };
	struct verbena_cmd mr = { .mr.type = VERBENA_MR_FAST_REG };
	struct region_spec most = { .length = (u64)VERBENA_MAX_FAST_REG_PAGES * GUEST_PAGE };
	struct verbena_reg_ext pages = {
		.buf = region_create(scene->bad, &most)->buf,
		.length = htole64(most.length),
	};
	enum reason reason = REASON_NONE;
	size_t start = heap_in_use();
	struct object *key;

	assert_int_equal(create_all(dev, &qp, qp_create_cmd), WITH_RESERVE(DEVICE_MAX_QPS));
	assert_int_equal(create_all(dev, &mr, mr_create_cmd), WITH_RESERVE(DEVICE_MAX_MRS));
	for (u32 slot = 0; !reason && (key = table_next(&dev->mrs, &slot));)
		reason = key_register(&kernel, key->id << VERBENA_KEY_SHIFT, 0, &pages);
	assert_int_equal(reason, REASON_MEMORY_LIMIT);
	assert_in_range(heap_in_use() - start, DEVICE_MAX_MEMORY - GUEST_PAGE, DEVICE_MAX_MEMORY);
	expect_bystanders_unharmed(scene);

	guest_probe(scene->bad);
	assert_int_equal(dev->memory_used, 0);
	expect_working(scene->bad);
}

static void the_limit_on_mappings(void **state)
{
	struct scene *scene = *state;
	struct dma_map *dma = &sim_device(scene->bad)->bus.dma;
	u64 iova = GUEST_IOMMU_OFFSET;

	for (; dma->count < DMA_MAX_MAPPINGS; iova += GUEST_PAGE)
		must(!dma_add(dma, iova, GUEST_PAGE, DMA_READ, -1, 0));
	assert_int_equal(client_map(&scene->bad->client, iova, GUEST_PAGE, VFU_MAP_READ,
				    scene->bad->ram_fd, 0), -ENOSPC);
	expect_bystanders_unharmed(scene);
	expect_working(scene->bad);
}

/* Keeps the socket and the command ring full, with commands that name no object. */
static void flood(struct guest *guest)
{
	static struct {
		struct vfu_header header;
		u64 count;
		struct vfu_short_write writes[200];
	} bells = { { 0, VFU_REGION_WRITE_MULTI, sizeof(bells), VFU_NO_REPLY }, 200 };

	for_each_in(write, bells.writes)
		write->access = (struct vfu_access){ 0, VERBENA_BAR_DOORBELL, sizeof(u32) };
	bells.writes[0].access.region = VERBENA_BAR_REGS;
	bells.writes[0].access.offset = VERBENA_REG_CMD_DOORBELL;
	while (client_try_send(&guest->client, &bells, sizeof(bells), NULL, 0) > 0)
		;
	for (;; guest->command_index++) {
		u32 index = guest->command_index;
		struct verbena_cmd *slot = &guest->commands[index % VERBENA_CMD_SLOTS];

		if (index - sim_device(guest)->cmd_index == VERBENA_CMD_SLOTS - 1)
			break;
		*slot = (struct verbena_cmd){ .op = htole16(VERBENA_CMD_DESTROY_QP) };
		verbena_store(&slot->stamp, verbena_stamp(index));
	}
}

static void floods_of_doorbells_and_commands(void **state)
{
	struct scene *scene = *state;
	const u64 *counters = sim_device(scene->bad)->stats.counters;
	struct verbena_completion done;
	struct end a, b;

	ends_connect(scene->sim, VERBENA_QP_RC, &a, &b);
	for (unsigned int ping = 0; ping < 50; ping++) {
		unsigned int turns = 0;

		post(a.qp, .op = VERBENA_OP_READ, .local = mr_sge(a.mr, 0, 64),
		     .remote = mr_at(b.mr, 0));
		do {
			u64 doorbells = counters[VERBENA_CNT_DOORBELLS];

			flood(scene->bad);
			sim_step(scene->sim);
			assert_true(counters[VERBENA_CNT_DOORBELLS] - doorbells < 3000);
			assert_true(++turns < 50);
		} while (!verbena_cq_poll(&a.cq->ring, &done));
	}
	assert_true(counters[VERBENA_CNT_BAD_DOORBELL] > 1000);
	assert_true(counters[VERBENA_CNT_COMMAND_FAILED] > 10);
}

static void a_client_that_stops_reading(void **state)
{
	struct scene *scene = *state;
	struct client *client = &scene->bad->client;
	struct {
		struct vfu_header header;
		struct vfu_access access;
	} read = {
		{ .command = VFU_REGION_READ, .size = sizeof(read) },
		{ .region = VFIO_PCI_CONFIG_REGION_INDEX, .count = VFU_MAX_DATA },
	};
	u16 before;

	/* Until both directions of the socket are full. */
	do {
		before = read.header.id;
		while (client_try_send(client, &read, sizeof(read), NULL, 0) == sizeof(read))
			assert_int_not_equal(++read.header.id, 0);
		sim_settle(scene->sim);
	} while (read.header.id != before);

	expect_bystanders_unharmed(scene);
	sim_settle(scene->sim);
	for (u16 id = 0; id < read.header.id; id++) {
		assert_int_equal(client_receive(client), sizeof(read.access) + VFU_MAX_DATA);
		assert_int_equal(client->reply.header.id, id);
	}
	expect_working(scene->bad);
}

static void a_client_that_shrinks_its_memory(void **state)
{
	static const enum verbena_op ops[] = { VERBENA_OP_READ, VERBENA_OP_WRITE };
	struct sim_port *port;
	struct scene *scene;

	/* Only here, or cmocka's handler for SIGBUS would replace the engine's. */
	scene_setup(state);
	scene = *state;
	port = sim_port_of(scene->bad);
	for_each_in(op, ops) {
		struct end good = end_create(scene->bystanders.requester.qp->guest, VERBENA_QP_RC);
		struct end bad = end_create(port->guest, VERBENA_QP_RC);

		qp_connect(good.qp, bad.qp);
		mr_fill(good.mr, 0, 9000, 1);
		assert_int_equal(ftruncate(bad.guest->ram_fd, 0), 0);
		post(good.qp, .op = *op, .local = mr_sge(good.mr, 0, 9000),
		     .remote = mr_at(bad.mr, 0));
		assert_int_not_equal(cq_wait(good.cq).cqe.status, VERBENA_WC_SUCCESS);
		assert_int_equal(guest_read(bad.guest, VERBENA_REG_STATE), VERBENA_HW_FATAL);
		assert_int_not_equal(guest_interrupts(bad.guest, 0), 0);
		assert_int_equal(guest_read(good.guest, VERBENA_REG_STATE), VERBENA_HW_READY);
		expect_bystanders_unharmed(scene);

		sim_kill(scene->sim, bad.guest);
		expect_working(sim_boot(scene->sim, port));
	}
}

RUN_TESTS(SCENE_TEST(garbage_commands),
	  SCENE_TEST(garbage_descriptors),
	  SCENE_TEST(garbage_in_the_control_blocks),
	  SCENE_TEST(garbage_page_lists),
	  SCENE_TEST(rings_that_are_unmapped),
	  SCENE_TEST(doorbells_of_another_context),
	  SCENE_TEST(addresses_of_another_port),
	  SCENE_TEST(the_memory_limit),
	  SCENE_TEST(the_limit_on_mappings),
	  SCENE_TEST(floods_of_doorbells_and_commands),
	  SCENE_TEST(a_client_that_stops_reading),
	  cmocka_unit_test_teardown(a_client_that_shrinks_its_memory, scene_teardown))
