// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Plays an adapter that has gone wrong. It borrows the session of the running engine, which
 * takes root, and checks the local bus against the list of mappings in the kernel's DMA debugging.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <rdma/verbena_hw.h>
#include <rdma/verbena_local.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE		4096UL
/* The test's guest has all of its memory below this. */
#define FRAMES		((1UL << 30) / PAGE)
#define ENTRY_WORDS	16
#define ROCE_PORT	4791

static const char usage[] =
	"usage: bad-adapter ENGINE-PID sweep | deregister | messages | garbage SEED\n"
	"       bad-adapter ENGINE-PID send SOURCE DESTINATION";

enum { READABLE = 1, WRITABLE = 2, RING = 4 };

static unsigned char mapped[FRAMES];
static sigjmp_buf fault;
static char *window;
static int session;

static int borrow_session(pid_t engine)
{
	char path[64], target[64];

	for (int fd = 0; fd < 1024; fd++) {
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", engine, fd);
		memset(target, 0, sizeof(target));
		if (readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, ":[verbena]"))
			return pidfd_getfd(pidfd_open(engine, 0), fd, 0);
	}
	errx(2, "process %d has no session", engine);
}

static void read_mappings(void)
{
	FILE *dump = fopen("/sys/kernel/debug/dma-api/dump", "re");
	char line[512];

	if (!dump)
		err(2, "the kernel's DMA debugging");
	while (fgets(line, sizeof(line), dump)) {
		unsigned long start, length;

		if (!strstr(line, "verbena_local"))
			continue;
		start = strtoul(strstr(line, " D=") + 3, NULL, 16);
		length = strtoul(strstr(line, " L=") + 3, NULL, 16);
		for (unsigned long frame = start / PAGE; frame * PAGE < start + length; frame++)
			mapped[frame] |= READABLE | (strstr(line, "TO_DEVICE") ? 0 : WRITABLE) |
					 (strstr(line, "coherent") ? RING : 0);
	}
	fclose(dump);
}

static void faulted(int signo)
{
	siglongjmp(fault, 1);
}

/* The write changes nothing. */
static bool reaches(unsigned long frame, bool write)
{
	int *word = (int *)(window + frame * PAGE);

	if (sigsetjmp(fault, 0))
		return false;
	if (write)
		__atomic_fetch_add(word, 0, __ATOMIC_SEQ_CST);
	else
		*(volatile int *)word;
	return true;
}

/* A system call that faults is much quicker than a signal. This one only reads a mask. */
static unsigned int access_to(unsigned long frame)
{
	if (syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, window + frame * PAGE, NULL, sizeof(long)))
		return 0;
	return READABLE | (reaches(frame, true) ? WRITABLE : 0);
}

static int sweep(void)
{
	unsigned long counts[(READABLE | WRITABLE) + 1] = {}, wrong = 0;

	read_mappings();
	for (unsigned long frame = 0; frame < FRAMES; frame++) {
		unsigned int access = access_to(frame);

		counts[access]++;
		if (access != (mapped[frame] & ~RING) && wrong++ < 10)
			printf("frame %#lx has access %u, and is mapped for %u\n", frame, access,
			       mapped[frame] & ~RING);
	}
	printf("%lu frames are out of reach, %lu read-only and %lu writable; %lu are wrong\n",
	       counts[0], counts[READABLE], counts[READABLE | WRITABLE], wrong);
	return wrong || !counts[READABLE] || !counts[READABLE | WRITABLE];
}

static unsigned long frame_of(const void *page)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	uint64_t entry;

	if (pread(pagemap, &entry, sizeof(entry), (off_t)((uintptr_t)page / PAGE * 8)) < 0)
		err(2, "pagemap");
	close(pagemap);
	return entry & ((1ULL << 55) - 1);
}

static int deregister(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(ibv_open_device(ibv_get_device_list(NULL)[0]));
	char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);

	for (char round = 1; round <= 20; round++) {
		struct ibv_mr *mr = ibv_reg_mr(pd, page, PAGE, IBV_ACCESS_LOCAL_WRITE);
		unsigned long frame = frame_of(page);

		*page = round;
		if (!mr || !reaches(frame, true) || window[frame * PAGE] != round)
			errx(1, "a registered page is out of reach");
		if (ibv_dereg_mr(mr) || reaches(frame, false))
			errx(1, "a page is in reach after its deregistration");
	}
	return 0;
}

struct frame_message {
	struct verbena_local_msg msg;
	struct ether_header ethernet;
	struct iphdr ip;
	struct udphdr udp;
	char payload[22];
} __attribute__((packed));

static struct frame_message roce_frame(const char *source, const char *destination)
{
	size_t length = sizeof(struct frame_message) - sizeof(struct verbena_local_msg);

	return (struct frame_message){
		.msg = { .type = VERBENA_LOCAL_FRAME, .length = length },
		.ethernet.ether_type = htons(ETHERTYPE_IP),
		.ip = { .version = 4, .ihl = 5, .ttl = 1, .protocol = IPPROTO_UDP,
			.saddr = inet_addr(source), .daddr = inet_addr(destination) },
		.udp.dest = htons(ROCE_PORT),
	};
}

static void must_refuse(const char *what, const void *message, size_t size)
{
	if (write(session, message, size) >= 0 || errno != EINVAL)
		errx(1, "the kernel took %s", what);
}

static int messages(void)
{
	const struct frame_message good = roce_frame("0.0.0.0", "0.0.0.0");
	struct frame_message frame;
	struct verbena_local_msg msg = { .type = VERBENA_LOCAL_REGISTER, .key = 1 << 20 };

	must_refuse("a register out of range", &msg, sizeof(msg));
	msg = (struct verbena_local_msg){ .type = VERBENA_LOCAL_DOORBELL };
	must_refuse("a message that only the kernel sends", &msg, sizeof(msg));
	msg = (struct verbena_local_msg){ .type = VERBENA_LOCAL_PAGE_TABLES,
					  .key = (uintptr_t)mapped >> 32, .value = (uintptr_t)mapped };
	must_refuse("page tables for other memory than the window", &msg, sizeof(msg));
	must_refuse("half a message", &good, sizeof(good) / 2);
	frame = good;
	frame.msg.length = UINT32_MAX;
	must_refuse("an endless frame", &frame, sizeof(frame));
	frame = good;
	frame.udp.dest = htons(ROCE_PORT + 1);
	must_refuse("a packet for another UDP port", &frame, sizeof(frame));
	frame = good;
	frame.ip.protocol = IPPROTO_TCP;
	must_refuse("a TCP packet", &frame, sizeof(frame));
	frame = good;
	frame.ip.ihl = 6;
	must_refuse("IP options", &frame, sizeof(frame));

	if (!mprotect(window, PAGE, PROT_READ))
		errx(1, "the window's protection can be changed");
	if (mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, session, 0) != MAP_FAILED)
		errx(1, "the window can be mapped privately");
	return write(session, &good, sizeof(good)) != sizeof(good);
}

/*
 * The driver ignores an entry with a wrong stamp, and soon refuses one that is all noise. So most
 * entries get the stamp that is due, and are the entry before with a few words changed.
 */
static void spoil_page(volatile uint32_t *words)
{
	for (size_t at = 0; at < PAGE / sizeof(*words); at += ENTRY_WORDS) {
		uint32_t before = at ? words[at - ENTRY_WORDS] : 0;

		for (size_t i = 1; i < ENTRY_WORDS; i++) {
			if (random() % 8 == 0)
				words[at + i] = random() >> random() % 32;
			else if (at)
				words[at + i] = words[at + i - ENTRY_WORDS];
		}
		if (before % 2 && before + 2 != words[at])
			words[at] = before + 2;
		else if (!words[at])
			words[at] = verbena_stamp(VERBENA_RING_START);
	}
}

/* It stops early if the driver notices, and shuts the window. */
static int garbage(unsigned int seed)
{
	static unsigned long pages;

	srandom(seed);
	read_mappings();
	if (!sigsetjmp(fault, 0)) {
		for (unsigned long frame = 0; frame < FRAMES; frame++) {
			if (!(mapped[frame] & RING) || !(mapped[frame] & WRITABLE))
				continue;
			spoil_page((uint32_t *)(window + frame * PAGE));
			pages++;
		}
	}
	for (uint32_t vector = 0; vector < 2 * VERBENA_MAX_VECTORS; vector++) {
		struct verbena_local_msg msg = { .type = VERBENA_LOCAL_INTERRUPT, .key = vector };

		if (write(session, &msg, sizeof(msg)) < 0)
			err(1, "interrupt");
	}
	printf("spoilt %lu pages of rings and tables\n", pages);
	return !pages;
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_handler = faulted, .sa_flags = SA_NODEFER };

	if (argc < 3)
		errx(2, "%s", usage);
	session = borrow_session((pid_t)strtol(argv[1], NULL, 10));
	window = mmap(NULL, FRAMES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, session, 0);
	if (window == MAP_FAILED)
		err(2, "the window");
	sigaction(SIGBUS, &action, NULL);

	if (!strcmp(argv[2], "sweep"))
		return sweep();
	if (!strcmp(argv[2], "deregister"))
		return deregister();
	if (!strcmp(argv[2], "messages"))
		return messages();
	if (!strcmp(argv[2], "garbage") && argc == 4)
		return garbage(strtoul(argv[3], NULL, 10));
	if (!strcmp(argv[2], "send") && argc == 5) {
		struct frame_message frame = roce_frame(argv[3], argv[4]);

		return write(session, &frame, sizeof(frame)) != sizeof(frame);
	}
	errx(2, "%s", usage);
}
