// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <ctype.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/config.h"
#include "config/text.h"
#include "fabric/speed.h"

static const char *const transport_names[] = {
	[VERBENA_TRANSPORT_ROCE] = "roce",
	[VERBENA_TRANSPORT_IWARP] = "iwarp",
	[VERBENA_TRANSPORT_IB] = "ib",
};

const char *transport_name(enum verbena_transport transport)
{
	return transport_names[transport];
}

void format_mac(char text[MAC_TEXT_SIZE], const u8 *mac)
{
	snprintf(text, MAC_TEXT_SIZE, "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
		 mac[3], mac[4], mac[5]);
}

/* Like strsep() at commas, but ",," stands for a comma. */
static char *next_part(char **cursor)
{
	char *part = *cursor, *from = part, *to = part;

	while (*from && (*from != ',' || from[1] == ',')) {
		if (*from == ',')
			from++;
		*to++ = *from++;
	}
	*cursor = *from ? from + 1 : NULL;
	*to = '\0';
	return trim(part);
}

/* Calls @apply for the first part with a NULL key, then for each option. */
static int parse_parts(const char *text, setting_fn *apply, void *data, struct error *err)
{
	char copy[MAX_LINE], *cursor = copy;

	if (snprintf(copy, sizeof(copy), "%s", text) >= (int)sizeof(copy))
		return error_set(err, "it is longer than %d characters", MAX_LINE - 1);
	if (apply(data, NULL, unquote(next_part(&cursor)), err))
		return -1;
	while (cursor) {
		char *value = next_part(&cursor);
		char *key = lower_case(trim(strsep(&value, "=")));

		if ((*key || value) && apply(data, key, value ? unquote(trim(value)) : "", err))
			return -1;
	}
	return 0;
}

static int set_text(char *to, size_t size, const char *what, const char *text, struct error *err)
{
	if (!*text)
		return error_set(err, "the %s is missing", what);
	if (snprintf(to, size, "%s", text) >= (int)size)
		return error_set(err, "the %s is longer than %zu characters", what, size - 1);
	return 0;
}

static bool is_name_character(char c)
{
	return isalnum((unsigned char)c) || c == '-' || c == '_' || c == '.';
}

/* Whether the last word of @path, if it has several, is one that stands alone as an option. */
static bool ends_in_keyword(const char *path)
{
	static const char *const keywords[] = { "roce", "iwarp", "ib", "msi", "msix", "server" };
	const char *word = path + strlen(path);

	while (word > path && is_name_character(word[-1]))
		word--;
	for (size_t i = 0; word > path && word[-1] != '/' && i < ARRAY_SIZE(keywords); i++)
		if (!strcasecmp(word, keywords[i]))
			return true;
	return false;
}

/* Whether more follows ".sock" than the rest of a name, or a file below it. */
static bool goes_on_after_suffix(const char *path)
{
	for (const char *at = path; (at = strcasestr(at, ".sock"));) {
		at += strlen(".sock");
		if (*at && *at != '/' && !is_name_character(*at))
			return true;
	}
	return false;
}

/* Whether @path has "=" anywhere but in the name of a directory, such as "/run/job=7/a.sock". */
static bool has_assignment(const char *path)
{
	for (const char *equals = path; (equals = strchr(equals, '=')); equals++) {
		const char *key = equals;

		while (key > path && is_name_character(key[-1]))
			key--;
		if (key == path || key[-1] != '/' || !strchr(equals, '/'))
			return true;
	}
	return false;
}

int check_path(const char *path, struct error *err)
{
	if (has_assignment(path) || goes_on_after_suffix(path) || ends_in_keyword(path))
		return error_set(err, "\"%.200s\" looks like more than a path or name: that comes first, and one comma goes before each option, as in a.sock,network=b",
				 path);
	return 0;
}

static int set_path(char *to, size_t size, const char *what, const char *text, struct error *err)
{
	return check_path(text, err) ?: set_text(to, size, what, text, err);
}

static int set_name(char *to, const char *what, const char *text, struct error *err)
{
	for (const char *c = text; *c; c++)
		if (!is_name_character(*c) || *text == '-')
			return error_set(err, "a %s has only letters, digits, '_', '.' and '-', and does not start with '-'",
					 what);
	return set_text(to, NAME_SIZE, what, text, err);
}

static void name_after_socket(struct port_config *config)
{
	const char *file = basename(config->socket.path);
	const char *suffix = strrchr(file, '.');
	size_t len = strlen(file);

	if (suffix && suffix != file && !strcasecmp(suffix, ".sock"))
		len = suffix - file;
	for (size_t i = 0; i < min(len, sizeof(config->name) - 1); i++)
		config->name[i] = is_name_character(file[i]) ? file[i] : '_';
	if (config->name[0] == '-')
		config->name[0] = '_';
}

int parse_mac(u8 *mac, const char *text, struct error *err)
{
	const char *octet = text;
	u8 any = 0;

	for (size_t i = 0; i < ETH_ALEN; i++, octet += 3) {
		if (strspn(octet, "0123456789abcdefABCDEF") != 2 ||
		    (i == ETH_ALEN - 1 ? octet[2] : octet[2] != ':' && octet[2] != '-'))
			return error_set(err, "mac must look like 02:00:00:12:34:56, not \"%s\"",
					 text);
		mac[i] = strtoul(octet, NULL, 16);
		any |= mac[i];
	}
	if (!any || (mac[0] & 1))
		return error_set(err, "mac %s is not a unicast address", text);
	return 0;
}

int parse_speed(u16 *gbps, const char *text, struct error *err)
{
	static const char *const units[] = { "", "G", "Gb/s", "Gbps" };
	char *unit;
	u64 number = strtoull(text, &unit, 10);
	bool known_unit = false;

	unit += strspn(unit, BLANKS);
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strcasecmp(unit, units[i]))
			known_unit = true;
	if (!link_speed_find(known_unit ? number : 0, err))
		return error_set(err, "%s, not \"%.40s\"", err->text, text);
	*gbps = number;
	return 0;
}

static int set_transport(struct port_config *config, const char *text, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(transport_names); i++) {
		if (!strcasecmp(text, transport_names[i])) {
			config->transport = i;
			return 0;
		}
	}
	return error_set(err, "transport must be roce, iwarp or ib, not \"%s\"", text);
}

static int set_port_option(void *data, const char *key, const char *value, struct error *err)
{
	struct port_config *config = data;

	if (!key)
		return set_path(config->socket.path, SOCKET_PATH_SIZE, "socket's path", value, err);
	if (!strcmp(key, "name"))
		return set_name(config->name, "port's name", value, err);
	if (!strcmp(key, "network"))
		return set_name(config->network, "network's name", value, err);
	if (!strcmp(key, "group"))
		return set_text(config->group, sizeof(config->group), "group", value, err);
	if (!strcmp(key, "transport"))
		return set_transport(config, value, err);
	if (!strcmp(key, "card"))
		return set_text(config->card_spec, sizeof(config->card_spec), "card", value, err);
	if (!strcmp(key, "mac"))
		return parse_mac(config->mac, value, err);
	if (!strcmp(key, "speed"))
		return parse_speed(&config->gbps, value, err);
	if (is_strict_option(key))
		return strict_option_parse(&config->strict, key, value, err);
	if (!strcmp(key, "irq")) {
		config->msix = !strcasecmp(value, "msix") || !strcasecmp(value, "msi-x");
		if (!config->msix && strcasecmp(value, "msi") != 0)
			return error_set(err, "irq must be msi or msix, not \"%s\"", value);
		return 0;
	}
	return error_set(err, "unknown option \"%s\"; a port has name, transport, network, group, card, mac, speed, irq, strict, seed and suppress",
			 key);
}

int port_config_parse(struct port_config *config, const char *text, struct error *err)
{
	*config = (struct port_config){ .network = DEFAULT_NETWORK, .gbps = DEFAULT_GBPS };
	config->card = verbena_card;
	if (parse_parts(text, set_port_option, config, err) ||
	    strict_config_finish(&config->strict, err))
		return error_set(err, "port \"%.200s\": %s", text, err->text);
	if (!*basename(config->socket.path))
		return error_set(err, "port \"%.200s\": the socket's path names a directory", text);
	if (!config->name[0])
		name_after_socket(config);
	return 0;
}

int port_config_load_card(struct port_config *config, struct error *err)
{
	return config->card_spec[0] ? card_load(&config->card, config->card_spec, err) : 0;
}

static int set_link_option(void *data, const char *key, const char *value, struct error *err)
{
	if (!key)
		return 0;
	if (!is_strict_option(key))
		return error_set(err, "unknown option \"%s\"; a link has strict, seed and suppress",
				 key);
	return strict_option_parse(data, key, value, err);
}

int link_options_parse(struct strict_config *config, const char *text, struct error *err)
{
	char parts[MAX_LINE + 1];

	snprintf(parts, sizeof(parts), ", %s", text);
	if (parse_parts(parts, set_link_option, config, err) || strict_config_finish(config, err))
		return error_set(err, "link-options \"%.200s\": %s", text, err->text);
	return 0;
}

static int set_uplink_target(struct uplink_config *config, const char *text, struct error *err)
{
	const char *target = strchrnul(text, ':');

	if (*target)
		target = skip_blanks(target + 1);
	if (!strncasecmp(text, "tap:", strlen("tap:"))) {
		config->kind = UPLINK_TAP;
		return set_path(config->target, IFNAMSIZ, "TAP device's name", target, err);
	}
	if (!strncasecmp(text, "stream:", strlen("stream:"))) {
		config->kind = UPLINK_STREAM;
		return set_path(config->target, sizeof(config->target), "socket's path", target,
				err);
	}
	return error_set(err, "an uplink is tap:NAME or stream:PATH");
}

static int set_uplink_option(void *data, const char *key, const char *value, struct error *err)
{
	struct uplink_config *config = data;

	if (!key)
		return set_uplink_target(config, value, err);
	if (!strcmp(key, "network"))
		return set_name(config->network, "network's name", value, err);
	if (!strcmp(key, "server") && config->kind == UPLINK_STREAM) {
		config->server = !*value || !strcasecmp(value, "on");
		if (!config->server && strcasecmp(value, "off") != 0)
			return error_set(err, "server must be on or off, not \"%s\"", value);
		return 0;
	}
	if (!strcmp(key, "mtu") && config->kind == UPLINK_STREAM)
		return parse_setting(&config->mtu, key, value, ETH_MIN_MTU, ETH_MAX_MTU, err);
	return error_set(err, "unknown option \"%s\"; an uplink has network, and a stream also server and mtu",
			 key);
}

int uplink_config_parse(struct uplink_config *config, const char *text, struct error *err)
{
	*config = (struct uplink_config){ .network = DEFAULT_NETWORK, .mtu = VERBENA_MAX_ETH_MTU };
	if (parse_parts(text, set_uplink_option, config, err))
		return error_set(err, "uplink \"%.200s\": %s", text, err->text);
	snprintf(config->name, sizeof(config->name), "%s:%s",
		 config->kind == UPLINK_TAP ? "tap" : "stream", config->target);
	return 0;
}

static int set_guard_option(void *data, const char *key, const char *value, struct error *err)
{
	struct guard_setting *setting = data;

	if (!key) {
		setting->on = !strcasecmp(value, "on");
		if (!setting->on && strcasecmp(value, "off") != 0)
			return error_set(err, "it must be on or off");
		return 0;
	}
	if (!strcmp(key, "network"))
		return set_name(setting->network, "network's name", value, err);
	return error_set(err, "unknown option \"%s\"; the only one is network", key);
}

int guard_setting_parse(struct guard_setting *setting, const char *text, struct error *err)
{
	*setting = (struct guard_setting){};
	if (parse_parts(text, set_guard_option, setting, err))
		return error_set(err, "address-guard \"%.200s\": %s", text, err->text);
	return 0;
}
