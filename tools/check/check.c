// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* verbena-check: names what a guest lacks to use the adapter, and the cure. */

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <infiniband/verbs.h>
#include <limits.h>
#include <net/if.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <rdma/verbena_hw.h>

#define NAME_SIZE		64
#define DRIVER_FILE		"/etc/libibverbs.d/verbena.driver"
#define MAX_PRIVATE_ABI		999
/* Below this, the buffers of ordinary benchmarks and MPI cannot be registered. */
#define MIN_LOCKED_MIB		64

struct adapter {
	const char *path;	/* of the PCI function, in sysfs */
	char device[NAME_SIZE];
	char netdev[NAME_SIZE];
};

static bool all_well = true;

/* Prints one finding and returns @good. */
static bool __attribute__((format(printf, 3, 4)))
report(bool good, const char *subject, const char *fmt, ...)
{
	va_list args;

	printf("%-8s%-15s", good ? "ok" : "MISSING", subject);
	va_start(args, fmt);
	vprintf(fmt, args);
	va_end(args);
	putchar('\n');
	all_well &= good;
	return good;
}

/* Reads the first line of a file in @directory; it is empty if there is none. */
static char *read_line(char *line, int size, const char *directory, const char *name)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	file = fopen(path, "re");
	if (!file || !fgets(line, size, file))
		*line = '\0';
	if (file)
		fclose(file);
	line[strcspn(line, "\n")] = '\0';
	return line;
}

/* Finds the name of the first file that matches @prefix followed by @pattern. */
static bool first_match(char name[NAME_SIZE], const char *prefix, const char *pattern)
{
	char path[PATH_MAX];
	glob_t matches;

	snprintf(path, sizeof(path), "%s%s", prefix, pattern);
	if (glob(path, 0, NULL, &matches))
		return false;
	snprintf(name, NAME_SIZE, "%s", basename(matches.gl_pathv[0]));
	globfree(&matches);
	return true;
}

static bool is_adapter(const char *path)
{
	char id[NAME_SIZE];

	return strtoul(read_line(id, sizeof(id), path, "vendor"), NULL, 16) == VERBENA_PCI_VENDOR &&
	       strtoul(read_line(id, sizeof(id), path, "device"), NULL, 16) == VERBENA_PCI_DEVICE;
}

static bool check_module(struct adapter *adapter)
{
	struct utsname kernel;
	char name[NAME_SIZE];
	char path[PATH_MAX];

	if (first_match(adapter->device, adapter->path, "/infiniband/*"))
		return report(true, "module", "verbena drives it as %s", adapter->device);
	if (!access("/sys/module/verbena", F_OK))
		return report(false, "module",
			      "verbena is loaded but does not drive the device; \"dmesg\" says why");

	uname(&kernel);
	snprintf(path, sizeof(path), "/lib/modules/%s", kernel.release);
	if (first_match(name, path, "/updates/verbena.ko*") ||
	    first_match(name, path, "/updates/dkms/verbena.ko*") ||
	    first_match(name, path, "/kernel/drivers/infiniband/hw/verbena/verbena.ko*"))
		return report(false, "module", "not loaded; run \"modprobe verbena\"");
	return report(false, "module",
		      "not built for this kernel; install verbena-dkms and linux-headers-%s",
		      kernel.release);
}

/* libibverbs has its private ABI's number in the name of one function. */
static int private_abi(void)
{
	char symbol[NAME_SIZE];

	for (int abi = 1; abi <= MAX_PRIVATE_ABI; abi++) {
		snprintf(symbol, sizeof(symbol), "verbs_register_driver_%d", abi);
		if (dlsym(RTLD_DEFAULT, symbol))
			return abi;
	}
	return 0;
}

static bool find_provider(char name[NAME_SIZE], const char *suffix)
{
	char line[PATH_MAX];

	/* The line is "driver", then a bare name or the start of the library's path. */
	if (strchr(read_line(line, sizeof(line), "", DRIVER_FILE), '/'))
		return first_match(name, strchr(line, '/'), suffix);
	return first_match(name, "/usr/lib/*/libibverbs/libverbena", suffix);
}

static void explain_missing_provider(const struct adapter *adapter)
{
	char name[NAME_SIZE], wanted[NAME_SIZE];

	snprintf(wanted, sizeof(wanted), "-rdmav%d.so", private_abi());
	if (access(DRIVER_FILE, R_OK))
		report(false, "provider", "there is no %s; install verbena-provider", DRIVER_FILE);
	else if (!find_provider(name, "-rdmav*.so"))
		report(false, "provider", "its library is not there; install verbena-provider");
	else if (!find_provider(name, wanted))
		report(false, "provider",
		       "%s is for another libibverbs, as this one loads libverbena%s; rebuild it",
		       name, wanted);
	else if (!first_match(name, adapter->path, "/infiniband_verbs/*"))
		report(false, "provider", "the kernel offers no verbs; run \"modprobe ib_uverbs\"");
	else
		report(false, "provider",
		       "it does not take the device; use the same release of it and of the module");
}

static void check_provider(const struct adapter *adapter)
{
	struct ibv_device **list = ibv_get_device_list(NULL), **device = list;
	struct ibv_context *context;

	while (device && *device && strcmp(ibv_get_device_name(*device), adapter->device) != 0)
		device++;

	if (device && *device) {
		context = ibv_open_device(*device);
		if (context) {
			report(true, "provider", "libibverbs opens %s", adapter->device);
			ibv_close_device(context);
		} else {
			report(false, "provider", "cannot open /dev/infiniband/%s: %s",
			       (*device)->dev_name, strerror(errno));
		}
	} else {
		explain_missing_provider(adapter);
	}
	if (list)
		ibv_free_device_list(list);
}

static void check_link(const struct adapter *adapter)
{
	char port[PATH_MAX], state[NAME_SIZE], flags[NAME_SIZE];

	snprintf(port, sizeof(port), "%s/infiniband/%s/ports/1", adapter->path, adapter->device);
	read_line(state, sizeof(state), port, "state");
	snprintf(port, sizeof(port), "/sys/class/net/%s", adapter->netdev);
	read_line(flags, sizeof(flags), port, "flags");

	if (strstr(state, "ACTIVE"))
		report(true, "link", "active");
	else if (strstr(state, "INIT") || strstr(state, "ARMED"))
		report(false, "link", "no subnet manager has set it up; run opensm in one guest");
	else if (*adapter->netdev && !(strtoul(flags, NULL, 16) & IFF_UP))
		report(false, "link", "down; run \"ip link set %s up\"", adapter->netdev);
	else
		report(false, "link", "down at the adapter; see \"verbena status\" on the host");
}

/* A link-local IPv6 address comes by itself, and most programs cannot use one. */
static bool is_usable(const struct sockaddr *addr)
{
	if (addr && addr->sa_family == AF_INET6)
		return !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)addr)->sin6_addr);
	return addr && addr->sa_family == AF_INET;
}

static void check_address(const struct adapter *adapter)
{
	struct ifaddrs *list = NULL;
	char text[NI_MAXHOST] = "";

	if (!*adapter->netdev) {
		report(false, "address",
		       "no network interface here; on InfiniBand, run \"modprobe ib_ipoib\"");
		return;
	}

	getifaddrs(&list);
	for (const struct ifaddrs *entry = list; entry && !*text; entry = entry->ifa_next)
		if (!strcmp(entry->ifa_name, adapter->netdev) && is_usable(entry->ifa_addr))
			getnameinfo(entry->ifa_addr, sizeof(struct sockaddr_in6), text, sizeof(text),
				    NULL, 0, NI_NUMERICHOST);
	freeifaddrs(list);

	if (*text)
		report(true, "address", "%s on %s", text, adapter->netdev);
	else
		report(false, "address", "none; run \"ip address add ADDRESS/PREFIX dev %s\"",
		       adapter->netdev);
}

static void check_locked_memory(void)
{
	struct rlimit limit = {};
	unsigned long long kib;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	kib = limit.rlim_cur >> 10;
	if (limit.rlim_cur == RLIM_INFINITY || !geteuid())
		report(true, "locked memory", "no limit");
	else if (kib >> 10 >= MIN_LOCKED_MIB)
		report(true, "locked memory", "%llu MiB can be registered", kib >> 10);
	else
		report(false, "locked memory",
		       "only %llu KiB can be registered; raise memlock in /etc/security/limits.conf",
		       kib);
}

static void check_adapter(const char *path)
{
	struct adapter adapter = { .path = path };

	report(true, "device", "at %s", basename(path));
	if (!check_module(&adapter))
		return;
	first_match(adapter.netdev, path, "/net/*");
	check_provider(&adapter);
	check_link(&adapter);
	check_address(&adapter);
}

int main(int argc, char **argv)
{
	bool found = false;
	glob_t functions = {};

	if (argc > 1) {
		bool help = !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");

		fputs("Usage: verbena-check\n\n"
		      "Run in a guest. Names what it lacks to use a Verbena adapter: the device, the\n"
		      "module, the provider, a link, an address or locked memory.\n",
		      help ? stdout : stderr);
		return help ? 0 : 2;
	}

	glob("/sys/bus/pci/devices/*", 0, NULL, &functions);
	for (size_t i = 0; i < functions.gl_pathc; i++) {
		if (is_adapter(functions.gl_pathv[i])) {
			check_adapter(functions.gl_pathv[i]);
			found = true;
		}
	}
	globfree(&functions);

	if (!found)
		report(false, "device",
		       "no PCI device %04x:%04x; \"verbena attach-args\" on the host says how to add it",
		       VERBENA_PCI_VENDOR, VERBENA_PCI_DEVICE);
	check_locked_memory();
	return !all_well;
}
