// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finding the libibverbs that is loading the provider, and telling the lab how that went. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "library.h"

/* scripts/guest/lab-providers creates and reads this. Outside the lab it does not exist. */
#define LAB_RECORD	"/run/lab/providers"

/* Each entry is the target of one stub. The last has no name. See stubs.S. */
extern struct stub {
	void *target;
	const char *name;
} verbena_stubs[];

static const int known_abis[] = { 34, 57, 59, 64, 65 };

int verbena_library_abi;
static const char *library_path = "its libibverbs";
static void *library;

static void tell_lab(const char *line)
{
	int saved_errno = errno;
	int fd = open(LAB_RECORD, O_WRONLY | O_APPEND | O_CLOEXEC);

	if (fd >= 0) {
		dprintf(fd, "%s\n", line);
		close(fd);
	}
	errno = saved_errno;
}

/* The lab fails a run in which a process lists the devices and has not said this. */
static void tell_lab_loaded(void)
{
	char line[32];

	snprintf(line, sizeof(line), "loaded %d", getpid());
	tell_lab(line);
}

void verbena_library_refuse(const char *format, ...)
{
	char reason[256], line[PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);

	snprintf(line, sizeof(line), "verbena: %s cannot use the device: %s %s",
		 program_invocation_short_name, library_path, reason);
	fprintf(stderr, "%s\n", line);
	tell_lab(line);
}

void *verbena_library_function(const char *name)
{
	return dlsym(library, name);
}

bool verbena_library_has_version(int minor)
{
	char version[32];

	/* Each version is also a symbol. Its value is 0, so only dlerror() tells if it exists. */
	snprintf(version, sizeof(version), "IBVERBS_1.%d", minor);
	dlerror();
	return dlvsym(library, version, version) || !dlerror();
}

/*
 * A process may hold several copies of libibverbs, and a Python wheel renames its own. The
 * one that is loading this file has the ABI number that ends this file's name.
 */
static void find_loader(const char *abi, int length)
{
	struct link_map *map;
	char symbol[64];
	Dl_info self;

	snprintf(symbol, sizeof(symbol), "verbs_register_driver_%.*s", length, abi);
	dladdr1(known_abis, &self, (void **)&map, RTLD_DL_LINKMAP);
	/* The loader keeps its list still while it runs a constructor. Try the newest first. */
	for (; map && !library; map = map->l_prev) {
		void *handle;

		if (!strstr(basename(map->l_name), "ibverbs"))
			continue;
		handle = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD);
		if (handle && dlsym(handle, symbol)) {
			library = handle;
			library_path = map->l_name;
		} else if (handle) {
			dlclose(handle);
		}
	}
}

/* Fills in the stubs too. */
bool verbena_library_find(void)
{
	const char *abi;
	char known[16];
	Dl_info self;
	int length;

	tell_lab_loaded();
	pthread_atfork(NULL, NULL, tell_lab_loaded);

	dladdr(known_abis, &self);
	abi = strstr(basename(self.dli_fname), "-rdmav");
	if (!abi) {
		verbena_library_refuse("did not load %s by a provider's name", self.dli_fname);
		return false;
	}
	abi += strlen("-rdmav");
	length = (int)strcspn(abi, ".");
	find_loader(abi, length);

	for (size_t i = 0; i < sizeof(known_abis) / sizeof(known_abis[0]); i++) {
		snprintf(known, sizeof(known), "%d.so", known_abis[i]);
		if (!strcmp(abi, known))
			verbena_library_abi = known_abis[i];
	}
	if (!verbena_library_abi) {
		verbena_library_refuse("has private ABI %.*s; only rdma-core 39 to 65 is supported",
				       length, abi);
		return false;
	}
	if (!library) {
		verbena_library_refuse("is not a shared library with \"ibverbs\" in its name");
		return false;
	}

	for (struct stub *stub = verbena_stubs; stub->name; stub++) {
		stub->target = verbena_library_function(stub->name);
		if (!stub->target) {
			verbena_library_refuse("has no %s()", stub->name);
			return false;
		}
	}
	return true;
}
