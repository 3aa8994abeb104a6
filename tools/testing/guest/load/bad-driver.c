// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * bad-driver DEVICE ROUNDS: drives an unbound adapter, given by its directory in sysfs, with
 * seeded garbage. Its addresses lie in one huge page or are 64 random bits, which name no
 * RAM, so this guest's kernel survives to be asked how it went.
 */
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <rdma/verbena_hw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE		4096
#define ARENA_SIZE	(2 << 20)
#define PFN_MASK	((1ULL << 55) - 1)
#define LOG_ENTRIES	6
#define ENTRY_SIZE	(1 << VERBENA_MIN_LOG_STRIDE)
#define RING_SIZE	(2 * PAGE)
#define TIMEOUT_MS	60000

static volatile __le32 *registers, *doorbell;
static __u8 *arena;
static __u64 arena_bus;
static size_t arena_used;
static __u32 command_index;

static __u32 read_state(void)
{
	return le32toh(registers[VERBENA_REG_STATE / 4]);
}

static void write_register(unsigned int offset, __u32 value)
{
	registers[offset / 4] = htole32(value);
}

static void scramble(void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		((__u8 *)bytes)[i] = mrand48();
}

static __u32 below(__u32 limit)
{
	return lrand48() % limit;
}

static void *map_bar(int device, const char *name)
{
	void *bar = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED,
			 openat(device, name, O_RDWR), 0);

	if (bar == MAP_FAILED)
		err(1, "mapping %s", name);
	return bar;
}

static void take_over(const char *path)
{
	__le16 command = htole16(PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
	int device = open(path, O_PATH);
	__u64 frame;

	arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_POPULATE, -1, 0);
	if (arena == MAP_FAILED ||
	    pread(open("/proc/self/pagemap", O_RDONLY), &frame, sizeof(frame),
		  (off_t)((size_t)arena / PAGE * sizeof(frame))) != sizeof(frame))
		err(1, "finding a huge page");
	arena_bus = (frame & PFN_MASK) * PAGE;

	if (pwrite(openat(device, "config", O_RDWR), &command, sizeof(command), PCI_COMMAND) < 0)
		err(1, "enabling %s", path);
	registers = map_bar(device, "resource0");
	doorbell = map_bar(device, "resource2");
}

/* Returns once the adapter has stopped using the arena. */
static void reset(void)
{
	write_register(VERBENA_REG_CONTROL, VERBENA_CONTROL_RESET);
	if (read_state() != VERBENA_HW_DISABLED)
		errx(1, "the adapter does not reset");
}

static void enable(void)
{
	memset(arena, 0, arena_used);
	arena_used = VERBENA_CMD_SLOTS * sizeof(struct verbena_cmd);
	command_index = VERBENA_RING_START;
	write_register(VERBENA_REG_CMD_RING_LO, arena_bus);
	write_register(VERBENA_REG_CMD_RING_HI, arena_bus >> 32);
	write_register(VERBENA_REG_CONTROL, VERBENA_CONTROL_ENABLE);
}

/* Returns the answer, which every command gets. */
static const struct verbena_cmd *submit(__u16 op, __u32 id, const void *body, size_t size)
{
	struct verbena_cmd *cmd = (struct verbena_cmd *)arena + command_index % VERBENA_CMD_SLOTS;
	__le32 stamp = htole32(verbena_stamp(command_index++));

	cmd->op = htole16(op);
	cmd->id = htole32(id);
	memcpy(cmd->body, body, size);
	__atomic_store_n(&cmd->stamp, stamp, __ATOMIC_RELEASE);
	write_register(VERBENA_REG_CMD_DOORBELL, VERBENA_CMD_DOORBELL_RUN);
	for (int waited = 0; waited < TIMEOUT_MS; waited++) {
		if (read_state() != VERBENA_HW_READY)
			errx(1, "command %u failed the whole port", op);
		if (__atomic_load_n(&cmd->done, __ATOMIC_ACQUIRE) == stamp)
			return cmd;
		usleep(1000);
	}
	errx(1, "command %u got no answer", op);
}

static __u32 must_run(__u16 op, __u32 id, const void *body, size_t size)
{
	const struct verbena_cmd *answer = submit(op, id, body, size);

	if (answer->status)
		errx(1, "command %u gave status %u", op, le16toh(answer->status));
	return le32toh(answer->id);
}

static struct verbena_hw_ring new_ring(void)
{
	arena_used += RING_SIZE;
	return (struct verbena_hw_ring){
		.buf = { .addr = htole64(arena_bus + arena_used - RING_SIZE),
			 .page_shift = VERBENA_MIN_PAGE_SHIFT },
		.log_entries = LOG_ENTRIES,
		.log_stride = VERBENA_MIN_LOG_STRIDE,
	};
}

/* Each has its stamp, and an opcode and a count that are nearly right. */
static void post_garbage(struct verbena_hw_ring ring)
{
	struct verbena_send_wqe *wqe = (void *)(arena + (le64toh(ring.buf.addr) - arena_bus));

	for (__u32 i = 0; i < 1 << LOG_ENTRIES; i++, wqe = (void *)wqe + ENTRY_SIZE) {
		scramble(&wqe->op, ENTRY_SIZE - sizeof(wqe->stamp));
		wqe->op = below(VERBENA_OP_COUNT + 1);
		wqe->num_sge = below(4);
		((struct verbena_sge *)(wqe + 1))->length = htole32(below(PAGE));
		__atomic_store_n(&wqe->stamp, htole32(verbena_stamp(VERBENA_RING_START + i)),
				 __ATOMIC_RELEASE);
	}
}

/* A sound QP, aimed at nothing and fed garbage. */
static __u32 run_bad_qp(__u32 cq)
{
	struct verbena_cmd_qp create = {
		.sq = new_ring(),
		.rq = new_ring(),
		.send_cq = htole32(cq),
		.recv_cq = htole32(cq),
		.type = below(2) ? VERBENA_QP_RC : VERBENA_QP_UC,
	};
	__u32 qpn = must_run(VERBENA_CMD_CREATE_QP, 0, &create, sizeof(create));

	for (int state = VERBENA_QPS_INIT; state <= VERBENA_QPS_RTS; state++) {
		struct verbena_cmd_qp_attr attr = { .cur_state = state - 1, .state = state };

		must_run(VERBENA_CMD_MODIFY_QP, qpn, &attr, sizeof(attr));
	}
	post_garbage(create.rq);
	post_garbage(create.sq);
	*doorbell = htole32(qpn);
	return qpn;
}

static void run_round(void)
{
	struct verbena_cmd_eq eq;
	struct verbena_cmd_cq cq;
	__u8 body[VERBENA_CMD_BODY];
	__u32 ids[4] = {};

	enable();
	eq = (struct verbena_cmd_eq){ .ring = new_ring() };
	cq = (struct verbena_cmd_cq){ .ring = new_ring() };
	must_run(VERBENA_CMD_CREATE_EQ, 0, &eq, sizeof(eq));
	ids[1] = must_run(VERBENA_CMD_CREATE_CQ, 0, &cq, sizeof(cq));
	ids[2] = run_bad_qp(ids[1]);
	ids[3] = mrand48();

	for (int i = 0; i < 64; i++) {
		scramble(body, sizeof(body));
		submit(below(VERBENA_CMD_DETACH_MCAST + 2), ids[below(4)], body, sizeof(body));
		*doorbell = mrand48();
	}
	/* Last, since it may well fail the port. */
	for (int i = 0; i < 8; i++)
		write_register(4 * below(16), mrand48());
	reset();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: bad-driver DEVICE ROUNDS");
	take_over(argv[1]);
	reset();
	srand48(1);
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
		run_round();
	return 0;
}
