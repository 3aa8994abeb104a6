// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a guest's CPU can see of a message that is arriving, after each of the engine's stores. */
#include "cabling.h"
#include "interleave.h"
#include "transport/edges.h"

#define WORD		8
#define OLD		0x00
#define NEW		0xff
#define REUSED		0x5a
#define PATH_MTU_CODE	1
#define PATH_MTU	256
#define LONGEST		(2 * GUEST_PAGE)
/* A message that starts here crosses into another page after 64 bytes. */
#define START		(GUEST_PAGE - 64)

struct transfer {
	enum verbena_op op;
	u32 source;		/* these two are offsets from START */
	u32 sink;
	u32 length;
};

static struct {
	u8 *source;
	u8 *sink;
	u32 length;
	u32 header;		/* of a datagram, before @sink */
	u32 word;		/* the widest size that is aligned alike on both sides */
	bool arrived;
	const char *fault;
	u8 last_seen[GRH_LENGTH + LONGEST];
} watch;

static bool all_are(const u8 *bytes, size_t length, u8 value)
{
	return !length || (bytes[0] == value && !memcmp(bytes, bytes + 1, length - 1));
}

static bool has_torn_word(void)
{
	for (u32 size = 2; size <= watch.word; size *= 2)
		for (u32 at = -(uintptr_t)watch.sink % size; at + size <= watch.length; at += size)
			if (!all_are(watch.sink + at, size, watch.sink[at]))
				return true;
	return false;
}

/* Plays a program that polls the end of its buffer, and uses the buffer again at once. */
static void poll_the_last_word(void)
{
	u32 body = watch.length - min_t(u32, watch.length, WORD);
	u32 whole = watch.header + watch.length;
	u8 *buffer = watch.sink - watch.header;

	if (!memcmp(buffer, watch.last_seen, whole))
		return;
	if (watch.arrived)
		watch.fault = "a byte was stored after the last word";
	else if (has_torn_word())
		watch.fault = "a word was half old and half new";
	else if (!all_are(watch.sink + body, watch.length - body, OLD) &&
		 !all_are(watch.sink, body, NEW))
		watch.fault = "the last word overtook the rest";

	if (watch.sink[watch.length - 1] == NEW) {
		if (!all_are(watch.sink, watch.length, NEW))
			watch.fault = "the last byte overtook the rest";
		watch.arrived = true;
		memset(buffer, REUSED, whole);
	}
	memcpy(watch.last_seen, buffer, whole);
}

/* Plays a program that keeps changing the words which its peer reads. */
static void change_the_source(void)
{
	memset(watch.source, watch.source[0] % 251 + 1, watch.length);
}

static void watch_transfer(struct sim *sim, struct end *a, struct end *b,
			   const struct transfer *transfer, void (*guest_cpu)(void))
{
	bool read = transfer->op == VERBENA_OP_READ, send = transfer->op == VERBENA_OP_SEND;
	struct guest_mr *from = read ? b->mr : a->mr, *to = read ? a->mr : b->mr;
	u32 source = START + transfer->source, sink = START + transfer->sink;
	struct verbena_completion done;

	watch = (__typeof__(watch)){
		.source = from->data + source,
		.sink = to->data + sink,
		.length = transfer->length,
		.header = a->qp->type == VERBENA_QP_UD ? GRH_LENGTH : 0,
		.word = BIT(__builtin_ctz((source - sink) | WORD)),
	};
	memset(watch.source, NEW, watch.length);
	memset(watch.sink - watch.header, OLD, watch.header + watch.length);
	if (send)
		post_recv(b->qp, 2, mr_sge(to, sink - watch.header, watch.header + watch.length));
	post(a->qp, .id = 1, .op = transfer->op,
	     .local = mr_sge(a->mr, read ? sink : source, watch.length),
	     .remote = mr_at(b->mr, read ? source : sink));

	interleave_start(guest_cpu == change_the_source ? from->guest : to->guest, guest_cpu);
	must(cq_poll_for(send ? b->cq : a->cq, HARNESS_TIMEOUT, &done));
	interleave_stop();
	assert_int_equal(done.cqe.status, VERBENA_WC_SUCCESS);
	if (send)
		expect_wc(a->cq, 1, SUCCESS);
	sim_settle(sim);
}

static void expect_placed_in_order(struct sim *sim, struct end *a, struct end *b,
				   const struct transfer *transfer)
{
	watch_transfer(sim, a, b, transfer, poll_the_last_word);
	if (watch.fault || !watch.arrived)
		harness_fail("op %d, %u bytes from +%u to +%u: %s", transfer->op, transfer->length,
			     transfer->source, transfer->sink, watch.fault ?: "it never arrived");
}

static void writes_of_many_shapes(void **state)
{
	static const struct transfer fixed[] = {
		{ VERBENA_OP_WRITE, 0, 0, 8 },
		{ VERBENA_OP_WRITE, 4, 0, 4 },
		{ VERBENA_OP_WRITE, 0, 0, 12 },
		{ VERBENA_OP_WRITE, 0, 0, 128 },
		{ VERBENA_OP_WRITE, 61, 0, 8 },
		{ VERBENA_OP_WRITE, 0, 0, 64 + GUEST_PAGE },
		{ VERBENA_OP_WRITE, 8, 0, 3000 },
	};
	struct end a, b;
	u64 seed = 1;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		expect_placed_in_order(*state, &a, &b, &fixed[i]);
	for (int i = 0; i < 40; i++) {
		struct transfer transfer = { VERBENA_OP_WRITE, random_below(&seed, 64) };

		transfer.sink = transfer.source + 4 * random_below(&seed, 3);
		transfer.length = 1 + random_below(&seed, 400);
		expect_placed_in_order(*state, &a, &b, &transfer);
	}
}

/* Each length puts the last word across two packets. */
static void expect_each_operation_in_order(struct sim *sim, struct end *a, struct end *b)
{
	static const struct transfer transfers[] = {
		{ VERBENA_OP_WRITE, 4, 4, 2 * PATH_MTU + 4 },
		{ VERBENA_OP_SEND, 3, 3, PATH_MTU + 5 },
		{ VERBENA_OP_READ, 6, 6, PATH_MTU + 2 },
		{ VERBENA_OP_WRITE, 4, 4, 6 * PATH_MTU + 4 },
	};

	a->qp->attr.path_mtu = PATH_MTU_CODE;
	b->qp->attr.path_mtu = PATH_MTU_CODE;
	qp_connect(a->qp, b->qp);
	for (size_t i = 0; i < ARRAY_SIZE(transfers); i++)
		expect_placed_in_order(sim, a, b, &transfers[i]);
}

static void between_local_ports(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	expect_each_operation_in_order(*state, &a, &b);
}

static void across_an_uplink(void **state)
{
	struct end a, b;

	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	expect_each_operation_in_order(*state, &a, &b);
}

static void a_datagram_after_its_header(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_UD, &a, &b);
	expect_placed_in_order(*state, &a, &b, &(struct transfer){ VERBENA_OP_SEND, 0, 0, 72 });
}

static void expect_whole_words_read(struct sim *sim, struct end *a, struct end *b)
{
	static const struct transfer transfers[] = {
		{ VERBENA_OP_READ, 0, 0, 8 },
		{ VERBENA_OP_READ, 2, 2, 100 },
		{ VERBENA_OP_READ, 4, 0, 300 },
		/* A word lies across each boundary between packets. */
		{ VERBENA_OP_READ, 4, 4, 3 * PATH_MTU },
		{ VERBENA_OP_READ, 7, 7, PATH_MTU + 1 },
	};

	a->qp->attr.path_mtu = PATH_MTU_CODE;
	b->qp->attr.path_mtu = PATH_MTU_CODE;
	qp_connect(a->qp, b->qp);
	for (size_t i = 0; i < ARRAY_SIZE(transfers); i++) {
		watch_transfer(sim, a, b, &transfers[i], change_the_source);
		assert_int_not_equal(watch.sink[0], OLD);
		assert_false(has_torn_word());
	}
}

static void reading_words_that_change(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	expect_whole_words_read(*state, &a, &b);
}

static void reading_words_that_change_across_an_uplink(void **state)
{
	struct end a, b;

	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	expect_whole_words_read(*state, &a, &b);
}

/* The two halves of a word may then come from different transmissions of the response. */
static void reading_words_that_change_on_a_bad_network(void **state)
{
	static const char *const actions[] = { "drop", "duplicate", "reorder" };
	struct end a, b;
	u64 seed = 1;

	for (int round = 0; round < 2; round++) {
		(round ? ends_create_apart : ends_create)(*state, VERBENA_QP_RC, &a, &b);
		a.qp->attr.path_mtu = PATH_MTU_CODE;
		b.qp->attr.path_mtu = PATH_MTU_CODE;
		qp_connect(a.qp, b.qp);
		for_each_in(action, actions)
			add_rule(b.guest, "%s --direction=both --rate=8%% --seed=%d", *action, round);
		for (int i = 0; i < 30; i++) {
			u32 phase = 1 + random_below(&seed, WORD - 1);

			watch_transfer(*state, &a, &b, &(struct transfer){
				VERBENA_OP_READ, phase, phase,
				PATH_MTU + 1 + random_below(&seed, 5 * PATH_MTU)
			}, change_the_source);
			assert_false(memchr(watch.sink, OLD, watch.length));
			assert_false(has_torn_word());
		}
		assert_true(guest_counter(b.guest, VERBENA_CNT_DUPLICATES) > 5);
	}
}

static void post_two_unaligned_reads(struct end *a, struct end *b, u32 packets)
{
	for (u64 id = 1; id <= 2; id++)
		post(a->qp, .id = id, .op = VERBENA_OP_READ,
		     .local = mr_sge(a->mr, 3, packets * PATH_MTU), .remote = mr_at(b->mr, 3));
}

static void past_the_limit_on_edges_only_a_repeat_fails(void **state)
{
	const u32 packets = 8, others = MAX_KEPT_EDGES - packets;
	struct port *responder;
	struct end a, b;

	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	a.qp->attr.path_mtu = PATH_MTU_CODE;
	b.qp->attr.path_mtu = PATH_MTU_CODE;
	qp_connect(a.qp, b.qp);
	mr_fill(b.mr, 0, END_MEMORY, 1);
	/* To fill the port with real READs would take 4 GiB of them. */
	responder = &port_of(b.guest)->port;
	responder->num_edges = others;

	post_two_unaligned_reads(&a, &b, packets);
	expect_wc(a.cq, 1, SUCCESS);
	expect_wc(a.cq, 2, SUCCESS);
	assert_memory_equal(a.mr->data + 3, b.mr->data + 3, packets * PATH_MTU);
	assert_int_equal(responder->num_edges, MAX_KEPT_EDGES);

	add_rule(b.guest, "drop --nth=3");
	post_two_unaligned_reads(&a, &b, packets);
	expect_wc(a.cq, 1, RETRY_EXC_ERR);
	expect_wc(a.cq, 2, WR_FLUSH_ERR);
	assert_int_not_equal(reason_count(b.guest, REASON_READ_NOT_KEPT), 0);

	ends_reconnect(&a, &b);
	assert_int_equal(responder->num_edges, others);
}

static void change_one_word(void)
{
	memset(watch.source, watch.source[0] % 251 + 1, WORD);
}

static void expect_whole_word_between_segments(struct end *a, struct end *b)
{
	u32 length = QUANTUM + 100;
	u8 *word = a->mr->data + QUANTUM;

	mr_fill(b->mr, 0, END_MEMORY, 1);
	watch.source = b->mr->data + QUANTUM;
	change_one_word();
	post(a->qp, .id = 1, .op = VERBENA_OP_READ, .local = mr_sge(a->mr, 3, length),
	     .remote = mr_at(b->mr, 3));
	interleave_start(b->guest, change_one_word);
	expect_wc(a->cq, 1, SUCCESS);
	interleave_stop();

	assert_true(all_are(word, WORD, word[0]));
	memcpy(word, watch.source, WORD);
	assert_memory_equal(a->mr->data + 3, b->mr->data + 3, length);
}

static void reading_a_word_between_segments(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	expect_whole_word_between_segments(&a, &b);
	add_rule(b.guest, "drop --nth=%u", QUANTUM / (128 << b.qp->attr.path_mtu) + 1);
	expect_whole_word_between_segments(&a, &b);
	expect_counter(b.guest, DROP_INJECTED, 1);

	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	qp_connect(a.qp, b.qp);
	expect_whole_word_between_segments(&a, &b);
}

RUN_TESTS(SIM_TEST(writes_of_many_shapes), SIM_TEST(between_local_ports),
	  SIM_TEST(across_an_uplink), SIM_TEST(a_datagram_after_its_header),
	  SIM_TEST(reading_words_that_change), SIM_TEST(reading_a_word_between_segments),
	  SIM_TEST(reading_words_that_change_across_an_uplink),
	  SIM_TEST(reading_words_that_change_on_a_bad_network),
	  SIM_TEST(past_the_limit_on_edges_only_a_repeat_fails))
