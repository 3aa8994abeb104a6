/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Other vendors' cards, by name or from a saved "ibv_devinfo -v". Calls return 0 or -1. */
#ifndef VERBENA_CONFIG_CARDS_H
#define VERBENA_CONFIG_CARDS_H

#include "base/json.h"
#include "base/log.h"
#include "device/card.h"

#define CARD_NAMES	"connectx, e810, broadcom, ionic, erdma or least"

/* In cards.c. The first two return false if they know no such card. */
bool card_by_name(struct card *card, const char *name);
bool card_by_vendor(struct card *card, u64 vendor_id);
/* What ibv_devinfo calls the limit, or struct ibv_qp_cap if that does not print it. */
const char *card_limit_name(enum card_limit limit);
/* Lowers one limit to @value, if it is above that. */
void card_lower(struct card *card, enum card_limit limit, u64 value);
/* Fails if no guest could start with these limits. */
int card_check(const struct card *card, struct error *err);

/* The engine cannot open a file, so "verbena port add" sends it the card. Status shows this too. */
struct json_object *card_to_json(const struct card *card);
int card_from_json(struct card *card, struct json_object *object, struct error *err);

/* In devinfo.c. @text is changed. */
int card_from_devinfo(struct card *card, char *text, struct error *err);
/* @spec is a card's name, or else the path of a saved "ibv_devinfo -v". */
int card_load(struct card *card, const char *spec, struct error *err);

#endif
