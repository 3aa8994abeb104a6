// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A port's presence on the host: its socket, and the address that follows from it. */
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "cli/config.h"
#include "cli/text.h"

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
