// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The engine's mapping of the RAM is made inaccessible. At each fault it is opened for one
 * instruction, and the trap after that instruction closes it again.
 */
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "interleave.h"

/* With this bit of RFLAGS set, an x86 CPU traps after the next instruction. */
#define TRAP_FLAG 0x100

static void (*volatile after_each_access)(void);
static u8 *ram;
static u64 ram_size;

static greg_t *flags_of(void *context)
{
	return &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
}

static void before_access(int number, siginfo_t *info, void *context)
{
	if ((uintptr_t)info->si_addr - (uintptr_t)ram >= ram_size)
		abort();
	mprotect(ram, ram_size, PROT_READ | PROT_WRITE);
	*flags_of(context) |= TRAP_FLAG;
}

static void after_access(int number, siginfo_t *info, void *context)
{
	*flags_of(context) &= ~TRAP_FLAG;
	mprotect(ram, ram_size, PROT_NONE);
	after_each_access();
}

void interleave_start(struct guest *guest, void (*guest_cpu)(void))
{
	struct sigaction action = { .sa_sigaction = before_access, .sa_flags = SA_SIGINFO };

	after_each_access = guest_cpu;
	ram_size = GUEST_RAM_SIZE;
	ram = dma_translate(&sim_device(guest)->bus.dma, GUEST_RAM_BUS, &ram_size, true);
	must(!sigaction(SIGSEGV, &action, NULL));
	action.sa_sigaction = after_access;
	must(!sigaction(SIGTRAP, &action, NULL));
	must(!mprotect(ram, ram_size, PROT_NONE));
}

void interleave_stop(void)
{
	mprotect(ram, ram_size, PROT_READ | PROT_WRITE);
}
