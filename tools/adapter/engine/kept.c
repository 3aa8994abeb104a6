// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>
#include <unistd.h>

#include "engine/kept.h"

static int check_clash(const struct port_config *config, const struct port_config *other,
		       struct error *err)
{
	char mac[MAC_TEXT_SIZE];

	if (!strcmp(config->name, other->name))
		return error_set(err,
				 "there is already a port \"%s\": choose another name with name=",
				 config->name);
	if (memcmp(config->mac, other->mac, sizeof(config->mac)) != 0)
		return 0;
	format_mac(mac, config->mac);
	return error_set(err, "port \"%s\" already has the address %s: choose another with mac=",
			 other->name, mac);
}

int kept_add_port(struct kept *kept, const struct port_config *config, int listen_fd,
		  struct error *err)
{
	int index = -1;

	for (int i = 0; i < MAX_PORTS; i++) {
		if (kept->ports[i].used && check_clash(config, &kept->ports[i].config, err))
			return -1;
		if (!kept->ports[i].used && index < 0)
			index = i;
	}
	if (index < 0)
		return error_set(err, "an adapter can have at most %d ports", MAX_PORTS);

	kept->ports[index] = (struct kept_port){ .config = *config };
	vfio_state_init(&kept->vfio[index], listen_fd);
	barrier();
	kept->ports[index].used = true;
	return index;
}

void kept_remove_port(struct kept *kept, unsigned int index)
{
	kept->ports[index].used = false;
	barrier();
	if (kept->vfio[index].listen_fd >= 0)
		close(kept->vfio[index].listen_fd);
}

void kept_hang_up(struct kept *kept)
{
	for (unsigned int i = 0; i < MAX_PORTS; i++)
		if (kept->ports[i].used)
			vfio_stream_close(&kept->vfio[i].stream);
}
