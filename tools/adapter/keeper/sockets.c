// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "keeper/sockets.h"

#define FNV_OFFSET	0xcbf29ce484222325ULL
#define FNV_PRIME	0x100000001b3ULL

#define MAC_MULTICAST	BIT(0)
#define MAC_LOCAL	BIT(1)

static u64 hash_text(u64 hash, const char *text)
{
	do {
		hash = (hash ^ (u8)*text) * FNV_PRIME;
	} while (*text++);
	return hash;
}

/* Cloned images share a machine ID and containers may have none, so the host name counts too. */
static u64 hash_host(void)
{
	FILE *file = fopen("/etc/machine-id", "re");
	struct utsname host = {};
	char id[64] = "";

	if (file) {
		if (!fgets(id, sizeof(id), file))
			id[0] = '\0';
		fclose(file);
	}
	uname(&host);
	return hash_text(hash_text(FNV_OFFSET, id), host.nodename);
}

static void choose_mac(struct port_config *config)
{
	static const u8 none[ETH_ALEN];
	u64 hash;

	if (memcmp(config->mac, none, sizeof(none)) != 0)
		return;
	hash = hash_text(hash_host(), config->socket.path);
	hash ^= hash >> 48;
	for (unsigned int i = 0; i < ETH_ALEN; i++)
		config->mac[i] = hash >> (8 * i);
	config->mac[0] = (config->mac[0] & ~MAC_MULTICAST) | MAC_LOCAL;
}

static int find_group(const char *name, gid_t *gid, struct error *err)
{
	const struct group *entry = getgrnam(name);
	u64 number;

	if (!entry && parse_number(name, 0, SOCKET_NO_GROUP - 1, &number, err))
		return error_set(err, "there is no group \"%s\"", name);
	*gid = entry ? entry->gr_gid : number;
	return 0;
}

int port_config_listen(struct port_config *config, struct error *err)
{
	gid_t group = SOCKET_NO_GROUP;
	int fd;

	if (config->group[0] && find_group(config->group, &group, err))
		return -1;
	fd = socket_file_create(&config->socket, group, err);
	if (fd >= 0)
		choose_mac(config);
	return fd;
}

static int add_port(struct kept *kept, struct port_config *config, struct error *err)
{
	int fd = port_config_listen(config, err);

	if (fd < 0)
		return -1;
	if (kept_add_port(kept, config, fd, err) >= 0)
		return 0;
	socket_file_remove(&config->socket);
	close(fd);
	return -1;
}

/* The control socket comes last, so that a script which sees it may use the ports. */
int sockets_make(struct serve_config *config, struct kept *kept, struct error *err)
{
	struct settings *settings = &config->settings;

	for (unsigned int i = 0; i < config->port_count; i++)
		if (add_port(kept, &config->ports[i], err))
			return -1;
	settings->control_fd = socket_file_create(&settings->control, SOCKET_NO_GROUP, err);
	if (settings->control_fd < 0)
		return error_set(err, "%s (the control socket; see --control)", err->text);
	settings->started = clock_now();
	return 0;
}

/* An engine could have written anything to either argument. */
static void remove_port_socket(const char *path, int listen_fd)
{
	struct pinned_socket pinned;

	socket_pin(&pinned, path);
	close(listen_fd);
	socket_remove_if_closed(&pinned);
}

void sockets_remove(const struct settings *settings, const struct kept *kept)
{
	struct error ignored;

	socket_file_remove(&settings->control);
	for (unsigned int i = 0; i < MAX_PORTS; i++)
		if (kept->ports[i].used)
			remove_port_socket(kept->ports[i].config.socket.path,
					   kept->vfio[i].listen_fd);
	/* Each engine makes these anew, and they are closed by now. */
	for (unsigned int i = 0; i < settings->uplink_count; i++)
		if (settings->uplinks[i].server)
			socket_remove_stale(settings->uplinks[i].target, &ignored);
}
