// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The vfio-user server and the PCI function, as a client sees them. */
#include <errno.h>
#include <linux/pci_regs.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "plumbing.h"

#define CONFIG VFIO_PCI_CONFIG_REGION_INDEX

static u64 config_read(struct guest *guest, u32 offset, u32 size)
{
	u64 value;

	assert_int_equal(client_read(&guest->client, CONFIG, offset, size, &value), 0);
	return value;
}

static void config_write(struct guest *guest, u32 offset, u32 size, u64 value)
{
	assert_int_equal(client_write(&guest->client, CONFIG, offset, size, value), 0);
}

static u32 find_capability(struct guest *guest, u8 id)
{
	u32 at = config_read(guest, PCI_CAPABILITY_LIST, 1);

	while (at && config_read(guest, at + PCI_CAP_LIST_ID, 1) != id)
		at = config_read(guest, at + PCI_CAP_LIST_NEXT, 1);
	return at;
}

static struct guest *new_client(struct sim *sim)
{
	return sim_connect(sim, sim_add_port(sim, VERBENA_TRANSPORT_ROCE, NULL));
}

static void version_comes_first_and_offers_only_what_was_proposed(void **state)
{
	static const char proposal[] = "\0\0\1\0{\"capabilities\":{\"max_msg_fds\":8}}";
	struct client *client = &new_client(*state)->client;
	struct vfu_version future = { .major = 1 };

	assert_int_equal(client_reset(client), -EINVAL);
	assert_int_equal(client_call(client, VFU_VERSION, &future, sizeof(future), NULL, 0),
			 -ENOTSUP);
	assert_int_equal(client_call(client, VFU_VERSION, proposal, sizeof(proposal) - 1, NULL, 0),
			 -EINVAL);
	assert_true(client_call(client, VFU_VERSION, proposal, sizeof(proposal), NULL, 0) > 0);
	assert_memory_equal(client->reply.payload, "\0\0\0\0", 4);
	assert_string_equal((char *)client->reply.payload + 4,
			    "{\"capabilities\":{\"max_msg_fds\":16}}");
	assert_int_equal(client_reset(client), 0);
}

static void configuration_space_behaves_like_pci(void **state)
{
	struct guest *guest = sim_guest(*state);
	u32 doorbell_bar = PCI_BASE_ADDRESS_0 + 4 * VERBENA_BAR_DOORBELL;

	config_write(guest, PCI_VENDOR_ID, 4, 0);
	assert_int_equal(config_read(guest, PCI_VENDOR_ID, 4),
			 VERBENA_PCI_DEVICE << 16 | VERBENA_PCI_VENDOR);
	config_write(guest, doorbell_bar, 8, UINT64_MAX);
	assert_int_equal(-(config_read(guest, doorbell_bar, 8) & PCI_BASE_ADDRESS_MEM_MASK),
			 VERBENA_BAR_DOORBELL_SIZE);
	assert_int_equal(config_read(guest, PCI_INTERRUPT_PIN, 1), 0);
	assert_int_not_equal(find_capability(guest, PCI_CAP_ID_MSI), 0);
	assert_int_equal(find_capability(guest, PCI_CAP_ID_MSIX), 0);
	config_write(guest, PCI_CFG_SPACE_SIZE - 4, 8, UINT64_MAX);
	assert_int_equal(config_read(guest, PCI_CFG_SPACE_SIZE, 4), 0);
}

static void function_reset_stops_dma_and_keeps_interrupts(void **state)
{
	struct guest *guest = sim_guest(*state);
	u32 express = find_capability(guest, PCI_CAP_ID_EXP);

	assert_true(config_read(guest, express + PCI_EXP_DEVCAP, 4) & PCI_EXP_DEVCAP_FLR);
	end_create(guest, VERBENA_QP_RC);
	config_write(guest, express + PCI_EXP_DEVCTL, 2, PCI_EXP_DEVCTL_BCR_FLR);
	assert_false(sim_device(guest)->running);
	assert_int_equal(sim_device(guest)->qps.count, 0);
	assert_int_equal(config_read(guest, PCI_COMMAND, 2), 0);
	assert_false(config_read(guest, express + PCI_EXP_DEVCTL, 2) & PCI_EXP_DEVCTL_BCR_FLR);
	assert_int_equal(guest_read(guest, VERBENA_REG_STATE), VERBENA_HW_DISABLED);

	guest_interrupts(guest, 1);
	bus_interrupt(&sim_device(guest)->bus, 1);
	assert_int_equal(guest_interrupts(guest, 1), 0);
	guest_set_bus_master(guest, true);
	bus_interrupt(&sim_device(guest)->bus, 1);
	assert_int_equal(guest_interrupts(guest, 1), 1);
}

static void echo_comes_only_from_an_adapter_that_is_ready(void **state)
{
	struct guest *guest = sim_guest(*state);
	__le32 *echo = (__le32 *)&guest->commands[VERBENA_CMD_SLOTS];

	assert_true(guest_read(guest, VERBENA_REG_FEATURES) & VERBENA_FEATURE_ECHO);
	guest_write(guest, VERBENA_REG_ECHO, 0x1234567);
	assert_int_equal(le32toh(*echo), 0x1234567);

	guest_set_bus_master(guest, false);
	guest_write(guest, VERBENA_REG_ECHO, 1);
	guest_set_bus_master(guest, true);
	device_fail(sim_device(guest), "a test");
	guest_write(guest, VERBENA_REG_ECHO, 2);
	guest_write(guest, VERBENA_REG_CONTROL, VERBENA_CONTROL_RESET);
	guest_write(guest, VERBENA_REG_ECHO, 3);
	assert_int_equal(le32toh(*echo), 0x1234567);
}

static void d3hot_stops_dma(void **state)
{
	struct guest *guest = sim_guest(*state);
	u32 control = find_capability(guest, PCI_CAP_ID_PM) + PCI_PM_CTRL;

	config_write(guest, control, 2, 1);
	assert_true(sim_device(guest)->running);
	config_write(guest, control, 2, 3);
	assert_false(sim_device(guest)->running);
}

static void bad_requests_get_errors_and_do_no_harm(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct client *client = &guest->client;
	struct vfu_access lying = { .count = 8 };
	unsigned int fds = count_fds(getpid());
	int pipe_fds[2];
	u64 value;

	assert_int_equal(client_call(client, 999, NULL, 0, &guest->ram_fd, 1), -EINVAL);
	assert_int_equal(client_call(client, VFU_DMA_MAP, &value, 4, NULL, 0), -EINVAL);
	assert_int_equal(client_call(client, VFU_REGION_WRITE, &lying, sizeof(lying), NULL, 0),
			 -EINVAL);
	assert_int_equal(client_read(client, 0, VERBENA_BAR_REGS_SIZE, 4, &value), -EINVAL);
	assert_int_equal(client_read(client, 0, -4ULL, 8, &value), -EINVAL);
	assert_int_equal(client_read(client, 1, 0, 4, &value), -EINVAL);
	assert_int_equal(client_read(client, 77, 0, 4, &value), -EINVAL);
	assert_int_equal(client_map(client, GUEST_RAM_BUS, PAGE, MAP_RW, guest->ram_fd, 0),
			 -EEXIST);
	assert_int_equal(client_unmap(client, GUEST_RAM_BUS, PAGE), -EINVAL);

	must(!pipe(pipe_fds));
	assert_int_equal(client_set_irqs(client, &pipe_fds[1], 1), -EINVAL);
	close(pipe_fds[0]);
	close(pipe_fds[1]);
	assert_int_equal(count_fds(getpid()), fds);
	assert_int_equal(guest_read(guest, VERBENA_REG_STATE), VERBENA_HW_READY);
}

/* A guest's process can cause these, and some clients never get over an error reply. */
static void odd_accesses_are_answered_and_ignored(void **state)
{
	static const u64 places[][2] = {
		{ VERBENA_BAR_DOORBELL, VERBENA_DOORBELL_STRIDE },
		{ VERBENA_BAR_DOORBELL, VERBENA_BAR_DOORBELL_SIZE - 4 },
		{ VERBENA_BAR_REGS, VERBENA_REG_MAGIC },
		{ VERBENA_BAR_REGS, VERBENA_REG_CONTROL },
	};
	struct guest *guest = sim_guest(*state);
	struct client *client = &guest->client;

	for_each_in(place, places) {
		for (u32 skew = 0; skew < 4; skew++) {
			for (u32 size = 1; size <= 8; size++) {
				u64 bar = (*place)[0], offset = (*place)[1] + skew, value = 1;

				if (!skew && size == 4)
					continue;
				assert_int_equal(client_write(client, bar, offset, size,
							      VERBENA_CONTROL_RESET), 0);
				assert_int_equal(client->reply.header.size,
						 sizeof(struct vfu_header) +
						 sizeof(struct vfu_access));
				assert_int_equal(client_read(client, bar, offset, size, &value), 0);
				assert_int_equal(value, 0);
			}
		}
	}
	expect_counter(guest, DOORBELLS, 0);
}

static void coalesced_writes_survive_a_bad_one(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct {
		u64 count;
		struct vfu_short_write writes[2];
	} batch = { 2, {
		{ { .region = 77, .count = 4 }, {} },
		{ { .offset = VERBENA_REG_CONTROL, .count = 4 }, { VERBENA_CONTROL_RESET } },
	} };

	must(!client_send(&guest->client, VFU_REGION_WRITE_MULTI, VFU_NO_REPLY, &batch,
			  sizeof(batch), NULL, 0));
	assert_int_equal(guest_read(guest, VERBENA_REG_STATE), VERBENA_HW_DISABLED);
	batch.count = BIT_ULL(61);
	assert_int_equal(client_call(&guest->client, VFU_REGION_WRITE_MULTI, &batch, sizeof(batch),
				     NULL, 0), -EINVAL);
}

static void full_eventfd_blocks_nothing(void **state)
{
	struct guest *guest = sim_guest(*state);
	int fd = eventfd(0, 0);

	must(!eventfd_write(fd, UINT64_MAX - 1));
	assert_int_equal(client_set_irqs(&guest->client, &fd, 1), 0);
	bus_interrupt(&sim_device(guest)->bus, 0);
	close(fd);
}

static void broken_framing_fails_the_port_and_keeps_the_socket(void **state)
{
	static const u32 sizes[] = { 0, 15, VFU_MAX_MESSAGE + 1, UINT32_MAX };
	struct sim *sim = *state;
	struct sim_port *port = sim_add_port(sim, VERBENA_TRANSPORT_ROCE, NULL);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct vfu_header header = { .command = VFU_RESET, .size = sizes[i] };
		struct guest *guest = sim_boot(sim, port);

		must(client_try_send(&guest->client, &header, sizeof(header), NULL, 0) > 0);
		sim_run(sim, NSEC_PER_MSEC);
		assert_int_equal(sim_device(guest)->state, VERBENA_HW_FATAL);
		assert_int_equal(recv(guest->client.fd, &header, 1, MSG_DONTWAIT), -1);
		assert_int_equal(errno, EAGAIN);
		sim_kill(sim, guest);
	}
}

static void descriptors_that_were_lost_fail_their_request(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct rlimit usual, none;
	int mapped, bound;

	must(!getrlimit(RLIMIT_NOFILE, &usual));
	none = (struct rlimit){ .rlim_max = usual.rlim_max };
	must(!setrlimit(RLIMIT_NOFILE, &none));
	mapped = client_map(&guest->client, 0, PAGE, MAP_RW, guest->ram_fd, 0);
	bound = client_set_irqs(&guest->client, guest->irq_fds, 1);
	must(!setrlimit(RLIMIT_NOFILE, &usual));

	assert_int_equal(mapped, -EMFILE);
	assert_int_equal(bound, -EMFILE);
	guest_interrupts(guest, 0);
	bus_interrupt(&sim_device(guest)->bus, 0);
	assert_int_equal(guest_interrupts(guest, 0), 1);
	assert_int_equal(client_map(&guest->client, 0, PAGE, MAP_RW, guest->ram_fd, 0), 0);
}

static void mappings_follow_the_specification(void **state)
{
	static const u32 modes[] = { VFU_MAP_BY_MMAP, VFU_MAP_BY_FILE_IO };
	struct vfu_dma_unmap no_room = { .size = PAGE };
	struct guest *guest = sim_guest(*state);
	struct client *client = &guest->client;

	for_each_in(mode, modes) {
		assert_int_equal(client_map(client, 0, PAGE, MAP_RW | *mode, -1, 0), -EINVAL);
		assert_int_equal(client_map(client, 0, PAGE, MAP_RW | *mode, guest->ram_fd, 0), 0);
		assert_int_equal(client_call(client, VFU_DMA_UNMAP, &no_room, sizeof(no_room), NULL,
					     0), -EINVAL);
		assert_non_null(dma_translate_whole(&sim_device(guest)->bus.dma, 0, PAGE, true));
		assert_int_equal(client_unmap(client, 0, PAGE), 0);
	}
}

static void unshared_ram_is_named(void **state)
{
	struct sim *sim = *state;
	struct guest *guest = new_client(sim);

	must(!client_negotiate(&guest->client));
	assert_int_equal(client_map(&guest->client, 0, 1 << 30, MAP_RW, -1, 0), 0);
	guest_set_bus_master(guest, true);
	guest_write(guest, VERBENA_REG_CMD_RING_LO, 1 << 20);
	guest_write(guest, VERBENA_REG_CONTROL, VERBENA_CONTROL_ENABLE);
	guest_write(guest, VERBENA_REG_CMD_DOORBELL, 0);
	sim_run(sim, NSEC_PER_MSEC);
	assert_int_equal(guest_read(guest, VERBENA_REG_STATE), VERBENA_HW_FATAL);
	assert_non_null(sim_device(guest)->bus.failure);
	assert_contains(sim_device(guest)->bus.failure, "share=on");
}

static void detaching_frees_every_descriptor(void **state)
{
	struct sim *sim = *state;
	struct sim_port *port = sim_add_port(sim, VERBENA_TRANSPORT_ROCE, NULL);
	unsigned int fds = count_fds(getpid());
	struct guest *guest = sim_boot(sim, port);

	must(client_try_send(&guest->client, "half", 4, &guest->ram_fd, 1) > 0);
	sim_settle(sim);
	sim_kill(sim, guest);
	assert_int_equal(count_fds(getpid()), fds);
	assert_int_equal(guest_read(sim_boot(sim, port), VERBENA_REG_STATE), VERBENA_HW_READY);
}

RUN_TESTS(SIM_TEST(version_comes_first_and_offers_only_what_was_proposed),
	  SIM_TEST(configuration_space_behaves_like_pci),
	  SIM_TEST(function_reset_stops_dma_and_keeps_interrupts),
	  SIM_TEST(echo_comes_only_from_an_adapter_that_is_ready),
	  SIM_TEST(d3hot_stops_dma),
	  SIM_TEST(bad_requests_get_errors_and_do_no_harm),
	  SIM_TEST(odd_accesses_are_answered_and_ignored),
	  SIM_TEST(coalesced_writes_survive_a_bad_one),
	  SIM_TEST(full_eventfd_blocks_nothing),
	  SIM_TEST(broken_framing_fails_the_port_and_keeps_the_socket),
	  SIM_TEST(descriptors_that_were_lost_fail_their_request),
	  SIM_TEST(mappings_follow_the_specification),
	  SIM_TEST(unshared_ram_is_named),
	  SIM_TEST(detaching_frees_every_descriptor))
