/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Ports and uplinks as users describe them. */
#ifndef VERBENA_CONFIG_CONFIG_H
#define VERBENA_CONFIG_CONFIG_H

#include <net/ethernet.h>
#include <rdma/verbena_hw.h>

#include "config/cards.h"
#include "config/strict.h"
#include "fabric/ethernet/uplink.h"

#define MAX_PORTS	256
#define NAME_SIZE	32
#define MAC_TEXT_SIZE	18
#define CARD_SPEC_SIZE	256

#define PORT_OPTIONS_HELP \
	"  name=NAME           what other commands call it; by default the socket's file\n" \
	"                      name, less \".sock\"\n" \
	"  transport=TYPE      roce (default), iwarp or ib\n" \
	"  network=NAME        ports on different networks cannot reach each other\n" \
	"  group=GROUP         lets a group connect, for a QEMU that runs as another user\n" \
	"  mac=ADDRESS         by default made from the host's identity and the socket's path\n" \
	"  speed=GBPS          what the port reports: 10, 25, 40, 50, 56, 100 (default), 200,\n" \
	"                      400 or 800\n" \
	"  card=CARD           report and enforce another card's limits: those of\n" \
	"                      " CARD_NAMES ",\n" \
	"                      or of a file with the output of \"ibv_devinfo -v\"\n" \
	"  irq=TYPE            msi (default) or msix; QEMU cannot unplug an MSI-X device\n" \
	STRICT_OPTIONS_HELP

struct port_config {
	struct socket_file socket;
	char name[NAME_SIZE];
	char network[NAME_SIZE];
	char group[NAME_SIZE * 2];
	enum verbena_transport transport;
	struct strict_config strict;
	bool msix;
	char card_spec[CARD_SPEC_SIZE];	/* as the user gave it, or empty */
	struct card card;	/* Verbena's own until port_config_load_card() */
	u16 gbps;
	u8 mac[ETH_ALEN];	/* all zero until one is chosen */
};

/*
 * These parse "FIRST,KEY=VALUE,...", in which ",," is a comma. Keys and keywords
 * may be in either case, and blanks around each part are ignored. They touch no
 * file, and return 0 or -1.
 */
int port_config_parse(struct port_config *config, const char *text, struct error *err);
/* Looks up the port's card, which may mean reading a file. */
int port_config_load_card(struct port_config *config, struct error *err);
int uplink_config_parse(struct uplink_config *config, const char *text, struct error *err);
int guard_setting_parse(struct guard_setting *setting, const char *text, struct error *err);
/* The same with no FIRST: the port options that a link of "rdma link add" can have. */
int link_options_parse(struct strict_config *config, const char *text, struct error *err);

/*
 * Almost any text is a valid path, so options that follow one after a space, or any other
 * wrong separator, would silently become part of it. Returns -1 if @path looks like that.
 */
int check_path(const char *path, struct error *err);

const char *transport_name(enum verbena_transport transport);
/* A number of Gb/s, which "G" or "Gb/s" may follow. */
int parse_speed(u16 *gbps, const char *text, struct error *err);
int parse_mac(u8 *mac, const char *text, struct error *err);
void format_mac(char text[MAC_TEXT_SIZE], const u8 *mac);

#endif
