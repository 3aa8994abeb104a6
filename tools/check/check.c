// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* verbena-check: names what a guest lacks to use the adapter, and the cure. */

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <infiniband/verbs.h>
#include <limits.h>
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
#define CONTROL_SOCKET		"/run/verbena/control.sock"
#define MAX_PRIVATE_ABI		999
/* Below this, the buffers of ordinary benchmarks and MPI cannot be registered. */
#define MIN_LOCKED_MIB		64

struct adapter {
	const char *path;	/* in sysfs: of the PCI function, or of a link's device */
	char device[NAME_SIZE];
	char netdev[NAME_SIZE];
};

static bool all_well = true;

/* libibverbs is loaded at run time, so that its absence is a finding like any other. */
static void *verbs;
#define VERBS(function)	((typeof(function) *)dlsym(verbs, #function))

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
	if (!good)
		all_well = false;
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

/* Compares text, because strtoul() would tie this program to glibc 2.38 or later. */
static bool has_id(const char *path, const char *name, unsigned int id)
{
	char found[NAME_SIZE], wanted[NAME_SIZE];

	snprintf(wanted, sizeof(wanted), "0x%04x", id);
	return !strcmp(read_line(found, sizeof(found), path, name), wanted);
}

static bool is_adapter(const char *path)
{
	return has_id(path, "vendor", VERBENA_PCI_VENDOR) &&
	       has_id(path, "device", VERBENA_PCI_DEVICE);
}

/* Reports it if @module has not been built for the running kernel. */
static bool check_built(const char *module)
{
	static const char *const folders[] = {
		"updates", "updates/dkms", "kernel/drivers/infiniband/hw/verbena",
	};
	char name[NAME_SIZE], path[PATH_MAX];
	struct utsname kernel;

	uname(&kernel);
	for (size_t i = 0; i < sizeof(folders) / sizeof(*folders); i++) {
		snprintf(path, sizeof(path), "/lib/modules/%s/%s/%s", kernel.release, folders[i],
			 module);
		if (first_match(name, path, ".ko*"))
			return true;
	}
	return report(false, "module",
		      "not built for this kernel; install verbena-dkms and linux-headers-%s",
		      kernel.release);
}

static bool check_module(struct adapter *adapter)
{
	if (first_match(adapter->device, adapter->path, "/infiniband/*"))
		return report(true, "module", "verbena drives it as %s", adapter->device);
	if (!access("/sys/module/verbena", F_OK))
		return report(false, "module",
			      "verbena is loaded but does not drive the device; \"dmesg\" says why");
	return check_built("verbena") &&
	       report(false, "module", "not loaded; run \"modprobe verbena\"");
}

/* libibverbs has its private ABI's number in the name of one function. */
static int private_abi(void)
{
	char symbol[NAME_SIZE];

	for (int abi = 1; abi <= MAX_PRIVATE_ABI; abi++) {
		snprintf(symbol, sizeof(symbol), "verbs_register_driver_%d", abi);
		if (dlsym(verbs, symbol))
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
	struct ibv_device **list, **device;
	struct ibv_context *context;

	verbs = dlopen("libibverbs.so.1", RTLD_NOW);
	if (!verbs) {
		report(false, "provider", "%s; install libibverbs1", dlerror());
		return;
	}

	list = VERBS(ibv_get_device_list)(NULL);
	device = list;
	while (device && *device && strcmp((*device)->name, adapter->device) != 0)
		device++;

	if (device && *device) {
		context = VERBS(ibv_open_device)(*device);
		if (context) {
			report(true, "provider", "libibverbs opens %s", adapter->device);
			VERBS(ibv_close_device)(context);
		} else {
			report(false, "provider", "cannot open /dev/infiniband/%s: %s",
			       (*device)->dev_name, strerror(errno));
		}
	} else {
		explain_missing_provider(adapter);
	}
	if (list)
		VERBS(ibv_free_device_list)(list);
}

static void check_link(const struct adapter *adapter)
{
	char port[PATH_MAX], state[NAME_SIZE], carrier[NAME_SIZE];

	snprintf(port, sizeof(port), "%s/infiniband/%s/ports/1", adapter->path, adapter->device);
	read_line(state, sizeof(state), port, "state");
	snprintf(port, sizeof(port), "/sys/class/net/%s", adapter->netdev);
	/* This cannot be read while the interface is administratively down. */
	read_line(carrier, sizeof(carrier), port, "carrier");

	if (strstr(state, "ACTIVE"))
		report(true, "link", "active");
	else if (strstr(state, "INIT") || strstr(state, "ARMED"))
		report(false, "link", "no subnet manager has set it up; run opensm in one guest");
	else if (*adapter->netdev && !*carrier)
		report(false, "link", "down; run \"ip link set %s up\"", adapter->netdev);
	else if (strstr(adapter->path, "/platform/"))
		report(false, "link", "down; %s has no carrier, or \"verbena status\" says why",
		       adapter->netdev);
	else
		report(false, "link", "down at the adapter; see \"verbena status\" on the host");
}

/* Every interface gets a link-local IPv6 address, but most programs cannot use one. */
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

/* Until the module is loaded, only the control socket shows that there is a service. */
static bool check_service(void)
{
	char served[NAME_SIZE];

	read_line(served, sizeof(served), "/sys/class/misc/verbena", "served");
	if (*served == '1' || (!*served && !access(CONTROL_SOCKET, F_OK)))
		return report(true, "service", "running");
	return report(false, "service",
		      "none serves links; install verbena and run \"systemctl start verbena\"");
}

/* For a device that "rdma link add" has made. */
static void check_local_link(const char *path)
{
	struct adapter adapter = { .path = path };

	report(true, "device", "a link on %s",
	       read_line(adapter.netdev, sizeof(adapter.netdev), path, "netdev"));
	if (!check_service() || !check_module(&adapter))
		return;
	check_provider(&adapter);
	check_link(&adapter);
	check_address(&adapter);
}

static void explain_missing_device(void)
{
	report(false, "device",
	       "no PCI device %04x:%04x; \"verbena attach-args\" on the host says how to add it",
	       VERBENA_PCI_VENDOR, VERBENA_PCI_DEVICE);
	report(false, "device",
	       "and no link; run \"rdma link add verbena0 type verbena netdev INTERFACE\"");
	check_built("verbena_local");
	check_service();
	if (!access("/sys/module/rdma_rxe", F_OK))
		report(false, "UDP port", "Soft-RoCE may have it; run \"modprobe -r rdma_rxe\"");
}

int main(int argc, char **argv)
{
	bool found = false;
	glob_t functions = {}, links = {};

	if (argc > 1) {
		bool help = !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");

		fputs("Usage: verbena-check\n\n"
		      "Names what this machine lacks to use a Verbena device: the device, the module,\n"
		      "the service, the provider, a link, an address or locked memory.\n",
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

	glob("/sys/bus/platform/devices/verbena_local.*", 0, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc; i++) {
		check_local_link(links.gl_pathv[i]);
		found = true;
	}
	globfree(&links);

	if (!found)
		explain_missing_device();
	check_locked_memory();
	return !all_well;
}
