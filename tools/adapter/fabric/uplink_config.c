// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An uplink as the user writes it. Keywords have any case, and blanks around a word are ignored. */
#include <ctype.h>
#include <linux/if_ether.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/uplink.h"

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static int parse_target(struct uplink_config *config, char *text, struct error *err)
{
	const char *kind = trim(strsep(&text, ":"));
	const char *target = text ? trim(text) : "";
	bool tap = !strcasecmp(kind, "tap");

	if (!*target || (!tap && strcasecmp(kind, "stream") != 0))
		return error_set(err, "write tap:NAME or stream:PATH");
	if (tap && (strlen(target) >= IFNAMSIZ || strpbrk(target, "/:% \t")))
		return error_set(err, "an interface's name has at most %d characters, and no slash, colon, percent sign or blank",
				 IFNAMSIZ - 1);
	if (strlen(target) >= sizeof(config->target))
		return error_set(err, "a socket's path has at most %d bytes", SOCKET_PATH_SIZE - 1);

	config->kind = tap ? UPLINK_TAP : UPLINK_STREAM;
	snprintf(config->target, sizeof(config->target), "%s", target);
	snprintf(config->name, sizeof(config->name), "%s:%s", tap ? "tap" : "stream",
		 config->target);
	return 0;
}

static int parse_mtu(struct uplink_config *config, const char *text, struct error *err)
{
	char *end;
	unsigned long mtu = strtoul(text, &end, 10);

	if (*end || mtu < ETH_MIN_MTU || mtu > ETH_MAX_MTU)
		return error_set(err, "mtu is a number from %d to %u", ETH_MIN_MTU, ETH_MAX_MTU);
	config->mtu = mtu;
	return 0;
}

static int parse_option(struct uplink_config *config, char *text, struct error *err)
{
	const char *name = trim(strsep(&text, "="));
	const char *value = text ? trim(text) : NULL;
	bool stream = config->kind == UPLINK_STREAM;

	if (value && !strcasecmp(name, "network")) {
		if (!*value || strlen(value) >= sizeof(config->network))
			return error_set(err, "a network's name has 1 to %d characters",
					 NETWORK_NAME_SIZE - 1);
		snprintf(config->network, sizeof(config->network), "%s", value);
		return 0;
	}
	if (stream && value && !strcasecmp(name, "mtu"))
		return parse_mtu(config, value, err);
	if (stream && !value && !strcasecmp(name, "server")) {
		config->server = true;
		return 0;
	}
	return error_set(err, "bad option \"%s\": %s", name,
			 stream ? "a stream takes server, mtu=BYTES and network=NAME" :
				  "a TAP takes only network=NAME");
}

int uplink_parse(struct uplink_config *config, const char *text, struct error *err)
{
	char *copy = strdup(text), *rest = copy;
	struct error cause;
	int ret;

	if (!copy)
		return error_set_errno(err, "uplink %s", text);
	*config = (struct uplink_config){ .mtu = VERBENA_MAX_ETH_MTU };
	ret = parse_target(config, strsep(&rest, ","), &cause);
	while (!ret && rest)
		ret = parse_option(config, strsep(&rest, ","), &cause);
	free(copy);
	return ret ? error_set(err, "uplink \"%.200s\": %s", text, cause.text) : 0;
}
