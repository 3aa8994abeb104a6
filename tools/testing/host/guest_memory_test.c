// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A guest's RAM: what happens if it is not shared, and who pays when it goes away. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "plumbing.h"

#define DIMM_BUS	(1ULL << 42)
#define LARGE_RAM	(512ULL << 20)
#define MANY		20000
/* No round of the engine's loop may free more mappings or objects than this. */
#define FEW		5000

static char output[4096];

/* Plugs in a page that is mapped with @flags, as QEMU would map it, and WRITEs it to a peer. */
static enum verbena_wc_status write_from_dimm(struct guest *a, struct guest *b, int fd, int flags)
{
	u8 *dimm = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, flags, fd, 0);
	struct guest_cq *cq = guest_create_cq(a, NULL);
	struct qp_spec spec = { .send_cq = cq, .kernel = true };
	struct guest_qp *qp = guest_create_qp(a, VERBENA_QP_RC, &spec);
	struct end to = end_create(b, VERBENA_QP_RC);
	enum verbena_wc_status status;

	must(dimm != MAP_FAILED);
	assert_int_equal(client_map(&a->client, DIMM_BUS, PAGE, MAP_RW, fd, 0), 0);
	memset(dimm, flags, PAGE);
	qp_connect(qp, to.qp);
	post(qp, .op = VERBENA_OP_WRITE, .local = { DIMM_BUS, PAGE, VERBENA_RESERVED_LKEY },
	     .remote = mr_at(to.mr, 0));
	status = cq_wait(cq).cqe.status;
	if (status == VERBENA_WC_SUCCESS)
		assert_memory_equal(to.mr->data, dimm, PAGE);
	assert_int_equal(client_unmap(&a->client, DIMM_BUS, PAGE), 0);
	munmap(dimm, PAGE);
	return status;
}

static void expect_only_private_memory_fails(struct server *server)
{
	struct guest *a = server_boot(server, 0), *b = server_boot(server, 1);
	int fd = memory_file(PAGE);

	/* One file, since a user who is told of the mistake plugs the same one in again. */
	assert_int_equal(write_from_dimm(a, b, fd, MAP_SHARED), VERBENA_WC_SUCCESS);
	assert_int_equal(write_from_dimm(a, b, fd, MAP_PRIVATE), VERBENA_WC_LOC_PROT_ERR);
	assert_int_equal(write_from_dimm(a, b, fd, MAP_SHARED), VERBENA_WC_SUCCESS);
	assert_contains(status_text(server, "/ports/0/problem"), "share=on");
	close(fd);
}

static void dma_to_a_private_mapping_fails_with_the_cause(void **state)
{
	expect_only_private_memory_fails(*state);
}

static void and_still_does_after_an_upgrade(void **state)
{
	assert_int_equal(server_ctl(*state, output, "restart"), 0);
	expect_only_private_memory_fails(*state);
}

/* Processor time, unlike time on the clock, hardly depends on the machine's load. */
static u64 main_thread_time(pid_t pid)
{
	char path[64], text[64] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/schedstat", pid, pid);
	fd = open(path, O_RDONLY);
	must(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strtoull(text, NULL, 10);
}

static u64 process_time(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	must(!clock_getcpuclockid(pid, &clock) && !clock_gettime(clock, &time));
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

enum departure {
	GUEST_EXITS,
	MEMORY_IS_UNPLUGGED,
	REQUEST_IS_REFUSED,
	REQUEST_IS_NEVER_READ,
};

/* Leaves the engine with the last reference to much memory. */
static void expect_freed_beside_the_loop(struct server *server, enum departure departure)
{
	pid_t engine = (pid_t)status_number(server, "/engine_pid");
	struct client *client = &server_boot(server, 0)->client;
	unsigned int fds = count_fds(server->pid);
	int fd = memory_file(LARGE_RAM);
	u64 in_loop, in_all;

	must(!fallocate(fd, 0, 0, LARGE_RAM));
	if (departure == GUEST_EXITS || departure == MEMORY_IS_UNPLUGGED)
		assert_int_equal(client_map(client, DIMM_BUS, LARGE_RAM, MAP_RW, fd, 0), 0);
	in_loop = main_thread_time(engine);
	in_all = process_time(engine);

	kill(engine, SIGSTOP);
	if (departure == REQUEST_IS_NEVER_READ)
		must(!client_send(client, VFU_RESET, 0, NULL, 0, &fd, 1));
	if (departure == REQUEST_IS_REFUSED || departure == REQUEST_IS_NEVER_READ)
		must(!client_send(client, VFU_DMA_MAP, 0, NULL, 0, &fd, 1));
	close(fd);
	if (departure == GUEST_EXITS || departure == REQUEST_IS_NEVER_READ)
		server_kill_guest(server, 0);
	kill(engine, SIGCONT);
	if (departure == MEMORY_IS_UNPLUGGED)
		assert_int_equal(client_unmap(client, DIMM_BUS, LARGE_RAM), 0);

	/* No machine frees this much memory in 5 ms. */
	eventually(process_time(engine) - in_all > main_thread_time(engine) - in_loop +
						   5 * NSEC_PER_MSEC);
	eventually(count_fds(server->pid) <= fds);
}

static void ram_is_freed_beside_the_loop_when_a_guest_exits(void **state)
{
	expect_freed_beside_the_loop(*state, GUEST_EXITS);
}

static void and_when_memory_is_unplugged(void **state)
{
	expect_freed_beside_the_loop(*state, MEMORY_IS_UNPLUGGED);
}

static void and_when_its_request_is_refused(void **state)
{
	expect_freed_beside_the_loop(*state, REQUEST_IS_REFUSED);
}

static void and_when_its_request_is_never_read(void **state)
{
	expect_freed_beside_the_loop(*state, REQUEST_IS_NEVER_READ);
}

static u32 things_held(const struct device *dev)
{
	return dev->bus.dma.count + dev->mrs.count + dev->cqs.count + dev->qps.count;
}

static void expect_freed_in_batches(struct sim *sim, const struct device *dev, u32 left)
{
	for (u32 held = things_held(dev), steps = 0; held > left; steps++) {
		must(steps < MANY);
		sim_step(sim);
		assert_in_range(held - things_held(dev), 0, FEW);
		held = things_held(dev);
	}
}

static void map_many_pages(struct guest *guest)
{
	for (u64 i = 0; i < MANY; i++)
		must(!client_map(&guest->client, DIMM_BUS + i * PAGE, PAGE, MAP_RW, guest->ram_fd,
				 0));
}

static void many_mappings_are_removed_in_batches(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct vfu_dma_unmap unmap = { .argsz = sizeof(unmap), .iova = DIMM_BUS };

	/* By one request, and by many that arrive together. */
	for (u64 requests = 1; requests <= 40; requests *= 40) {
		map_many_pages(guest);
		unmap.size = MANY / requests * PAGE;
		for (u64 i = 0; i < requests; i++) {
			unmap.iova = DIMM_BUS + i * unmap.size;
			must(!client_send(&guest->client, VFU_DMA_UNMAP, 0, &unmap, sizeof(unmap),
					  NULL, 0));
		}
		expect_freed_in_batches(*state, sim_device(guest), 1);
		for (u64 i = 0; i < requests; i++)
			assert_int_equal(client_receive(&guest->client), sizeof(unmap));
	}
}

static void make_many_objects(struct guest *guest)
{
	struct qp_spec spec = { .send_cq = guest_create_cq(guest, NULL), .depth = 1 };

	for (u32 i = 0; i < MANY / 2; i++) {
		guest_create_mr(guest, &(struct mr_spec){ .type = VERBENA_MR_WINDOW2 });
		guest_create_qp(guest, VERBENA_QP_RC, &spec);
	}
}

static void what_a_guest_leaves_is_freed_in_batches(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct sim_port *port = sim_port_of(guest);
	struct device *dev = sim_device(guest);

	map_many_pages(guest);
	make_many_objects(guest);
	port->guest = NULL;
	guest_destroy(guest);
	expect_freed_in_batches(*state, dev, 0);
}

static void next_guest_finds_nothing_of_the_last(void **state)
{
	struct guest *guest = sim_guest(*state), *peer = sim_guest(*state);
	struct sim_port *port = sim_port_of(guest);

	map_many_pages(guest);
	make_many_objects(guest);
	sim_kill(*state, guest);
	assert_true(things_held(&port->fabric_port.port.dev) > MANY);

	guest = sim_boot(*state, port);
	assert_int_equal(things_held(sim_device(guest)), 1);
	expect_guests_talk(guest, peer);
}

static void driver_hears_of_a_reset_only_once_it_is_complete(void **state)
{
	struct guest *guest = sim_guest(*state);

	make_many_objects(guest);
	guest_write(guest, VERBENA_REG_CONTROL, VERBENA_CONTROL_RESET);
	assert_true(things_held(sim_device(guest)) > FEW);
	assert_int_equal(guest_read(guest, VERBENA_REG_STATE), VERBENA_HW_DISABLED);
	assert_int_equal(things_held(sim_device(guest)), 1);
}

static void a_port_with_much_on_it_can_be_deleted(void **state)
{
	struct guest *guest = server_boot(*state, 0);

	map_many_pages(guest);
	make_many_objects(guest);
	assert_int_equal(server_ctl(*state, output, "port", "del", "--force", "p0"), 0);
	assert_string_equal(status_text(*state, "/ports/0/name"), "p1");
}

RUN_TESTS(SERVER_TEST(dma_to_a_private_mapping_fails_with_the_cause),
	  SERVER_TEST(and_still_does_after_an_upgrade),
	  SERVER_TEST(ram_is_freed_beside_the_loop_when_a_guest_exits),
	  SERVER_TEST(and_when_memory_is_unplugged),
	  SERVER_TEST(and_when_its_request_is_refused),
	  SERVER_TEST(and_when_its_request_is_never_read),
	  SERVER_TEST(a_port_with_much_on_it_can_be_deleted),
	  SIM_TEST(many_mappings_are_removed_in_batches),
	  SIM_TEST(what_a_guest_leaves_is_freed_in_batches),
	  SIM_TEST(next_guest_finds_nothing_of_the_last),
	  SIM_TEST(driver_hears_of_a_reset_only_once_it_is_complete))
