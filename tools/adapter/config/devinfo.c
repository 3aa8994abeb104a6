// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reads a saved "ibv_devinfo -v". People paste that from terminals, CI logs, mail and bug
 * reports, which add prefixes and colours and may join its lines. So this looks only for
 * "KEY: VALUE" with a key that it knows, anywhere in the text.
 */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/cards.h"
#include "config/text.h"

#define MAX_FILE_SIZE	(1 << 20)
#define COLOUR		"0123456789;"
#define WORD		"abcdefghijklmnopqrstuvwxyz0123456789_"

/* The bits of device_cap_flags, as in enum ibv_device_cap_flags. */
#define FLAG_SRQ_RESIZE		BIT(13)
#define FLAG_MEM_WINDOW		BIT(17)
#define FLAG_XRC		BIT(20)
#define FLAG_MEM_WINDOW_TYPE_2	(BIT(23) | BIT(24))

/* The fields are the card's limits, and then these. */
enum field {
	FIELD_VENDOR = CARD_LIMITS,
	FIELD_FLAGS,
	FIELD_ATOMICS,
	FIELD_MAX_MW,
	FIELD_INIT_RD_ATOM,
	FIELD_TIMESTAMPS,
	FIELD_DEVICE_MEMORY,
	FIELD_PAGING,
	FIELDS,
};

static const char *const field_names[FIELDS] = {
	[FIELD_VENDOR] = "vendor_id",
	[FIELD_FLAGS] = "device_cap_flags",
	[FIELD_ATOMICS] = "atomic_cap",
	[FIELD_MAX_MW] = "max_mw",
	[FIELD_INIT_RD_ATOM] = "max_qp_init_rd_atom",
	[FIELD_TIMESTAMPS] = "timestamp_mask",
	[FIELD_DEVICE_MEMORY] = "memory",	/* "maximum available device memory" */
	[FIELD_PAGING] = "general_odp_caps",
};

/* Every version of ibv_devinfo prints these, so a text without one has been cut short. */
static const unsigned int required_fields[] = {
	CARD_MAX_QP_WR, CARD_MAX_QP, FIELD_FLAGS, CARD_MAX_SGE, CARD_MAX_CQ, CARD_MAX_CQE,
	CARD_MAX_MR, CARD_MAX_PD, CARD_MAX_QP_RD_ATOM, FIELD_ATOMICS, FIELD_MAX_MW,
	CARD_MAX_MCAST_GRP, CARD_MAX_SRQ,
};

struct listing {
	char name[32];
	bool seen[FIELDS];
	u64 values[FIELDS];
};

static const char *field_name(unsigned int field)
{
	return field < CARD_LIMITS ? card_limit_name(field) : field_names[field];
}

/* Leaves lower-case ASCII, without colour codes or the backslashes that Markdown adds. */
static void normalise(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++) {
		if (from[0] == '\033' && from[1] == '[' && from[2 + strspn(from + 2, COLOUR)])
			from += 2 + strspn(from + 2, COLOUR);
		else if (!isascii((unsigned char)*from))
			*to++ = ' ';
		else if (*from != '\\')
			*to++ = (char)tolower(*from);
	}
	*to = '\0';
}

static int parse_value(unsigned int field, const char *text, u64 *value, struct error *err)
{
	size_t length = strspn(text, WORD "-");
	char *end;

	if (field == FIELD_ATOMICS && !strncmp(text, "atomic_", strlen("atomic_"))) {
		*value = strncmp(text, "atomic_none", strlen("atomic_none")) ? 1 : 0;
		return 0;
	}
	/* A list of flags follows. If it is empty, the next key does. */
	if (field == FIELD_PAGING) {
		const char *flag = strstr(text, "odp_support"), *next = strstr(text, "rc_odp_caps");

		*value = flag && (!next || flag < next) ? 1 : 0;
		return 0;
	}
	/* A count of 2^31 or more is printed as negative, which this makes a huge one again. */
	*value = strtoull(text, &end, strncmp(text, "0x", 2) ? 10 : 16);
	if (field == FIELD_DEVICE_MEMORY)
		return 0;
	/* Such as "32,768" or "32 768", whose first part would pass for the whole. */
	if (*end && strchr(",.' ", *end) && strspn(end + 1, "0123456789") == 3 && !isalpha(end[4]))
		length += 4;
	if (!length || end != text + length)
		return error_set(err, "%s is \"%.*s\", which is not a plain number",
				 field_name(field), (int)min(length, (size_t)40), text);
	return 0;
}

static int note_field(struct listing *listing, const char *key, const char *value,
		      struct error *err)
{
	for (unsigned int field = 0; field < FIELDS; field++) {
		/* The first counts: further down, tag matching has a max_sge of its own. */
		if (strcmp(key, field_name(field)) != 0 || listing->seen[field])
			continue;
		listing->seen[field] = true;
		return parse_value(field, value, &listing->values[field], err);
	}
	return 0;
}

static u32 absent_capabilities(const struct listing *listing)
{
	const u64 *values = listing->values;
	u64 flags = values[FIELD_FLAGS];
	u32 absent = 0;

	if (!values[FIELD_ATOMICS])
		absent |= VERBENA_CAP_ATOMICS;
	if (!(flags & FLAG_XRC))
		absent |= VERBENA_CAP_XRC;
	if (!(flags & FLAG_SRQ_RESIZE))
		absent |= VERBENA_CAP_SRQ_RESIZE;
	if (!values[FIELD_MAX_MW] || !(flags & FLAG_MEM_WINDOW))
		absent |= VERBENA_CAP_WINDOW1;
	if (!values[FIELD_MAX_MW] || !(flags & FLAG_MEM_WINDOW_TYPE_2))
		absent |= VERBENA_CAP_WINDOW2;
	if (!values[FIELD_TIMESTAMPS])
		absent |= VERBENA_CAP_TIMESTAMPS;
	if (!values[FIELD_DEVICE_MEMORY])
		absent |= VERBENA_CAP_DEVICE_MEMORY;
	if (!values[FIELD_PAGING])
		absent |= VERBENA_CAP_PAGING;
	return absent;
}

static int card_from_listing(struct card *card, const struct listing *listing, struct error *err)
{
	const u32 not_printed = VERBENA_CAP_UC | VERBENA_CAP_RAW | VERBENA_CAP_FLUSH;
	const u64 *values = listing->values;
	struct card vendors;

	for (size_t i = 0; i < ARRAY_SIZE(required_fields); i++)
		if (!listing->seen[required_fields[i]])
			return error_set(err, "it has no %s%s%s: save all that \"ibv_devinfo -v\" prints, with the -v",
					 field_name(required_fields[i]),
					 listing->name[0] ? " for " : "", listing->name);

	*card = verbena_card;
	for (enum card_limit limit = 0; limit < CARD_LIMITS; limit++)
		if (listing->seen[limit])
			card_lower(card, limit, values[limit]);
	if (listing->seen[FIELD_INIT_RD_ATOM])
		card_lower(card, CARD_MAX_QP_RD_ATOM, values[FIELD_INIT_RD_ATOM]);
	/* ibv_devinfo prints the smaller of the limits for sends and for receives. */
	card_lower(card, CARD_MAX_RECV_SGE, values[CARD_MAX_SGE]);
	if (card->limits[CARD_MAX_SGE] == 1)
		card->limits[CARD_MAX_SGE] = VERBENA_MIN_SGE;
	card_lower(card, CARD_MAX_SGE_RD, card->limits[CARD_MAX_SGE]);

	/* What it does not print is as on the card that is known from that vendor. */
	card_by_vendor(&vendors, values[FIELD_VENDOR]);
	if (!listing->seen[CARD_MAX_INLINE_DATA])
		card_lower(card, CARD_MAX_INLINE_DATA, vendors.limits[CARD_MAX_INLINE_DATA]);
	card->absent = absent_capabilities(listing) | (vendors.absent & not_printed);
	return card_check(card, err);
}

/* A machine has often several ports of one card, so devices that agree are taken as one. */
static int add_listing(struct card *card, char *first_name, const struct listing *listing,
		       struct error *err)
{
	struct card other;

	if (!*first_name) {
		snprintf(first_name, sizeof(listing->name), "%s",
			 listing->name[0] ? listing->name : "the first device");
		return card_from_listing(card, listing, err);
	}
	if (card_from_listing(&other, listing, err))
		return -1;
	if (memcmp(other.limits, card->limits, sizeof(other.limits)) != 0 ||
	    other.absent != card->absent)
		return error_set(err, "%s and %s differ: save only one, with \"ibv_devinfo -v -d %s\"",
				 first_name, listing->name, listing->name);
	return 0;
}

int card_from_devinfo(struct card *card, char *text, struct error *err)
{
	struct listing listing = {};
	char first_name[sizeof(listing.name)] = "";

	normalise(text);
	for (text += strcspn(text, WORD); *text; text += strcspn(text, WORD)) {
		char *key = text, *key_end = key + strspn(key, WORD);

		text = key_end + strspn(key_end, " \t*`");
		if (*text != ':')
			continue;
		text += 1 + strspn(text + 1, BLANKS "*`");
		*key_end = '\0';

		if (strcmp(key, "hca_id") != 0) {
			if (note_field(&listing, key, text, err))
				return -1;
			continue;
		}
		/* Before the first device there may be a listing that was made without -v. */
		if (listing.seen[CARD_MAX_QP_WR]) {
			if (add_listing(card, first_name, &listing, err))
				return -1;
			listing = (struct listing){};
		}
		listing.seen[FIELD_VENDOR] = false;
		snprintf(listing.name, sizeof(listing.name), "%.*s", (int)strspn(text, WORD), text);
	}
	return add_listing(card, first_name, &listing, err);
}

static int read_text(FILE *file, char *text, struct error *err)
{
	size_t size = fread(text, 1, MAX_FILE_SIZE, file);

	if (ferror(file))
		return error_set_errno(err, "cannot read it");
	if (size == MAX_FILE_SIZE)
		return error_set(err, "it is not under %d MiB", MAX_FILE_SIZE >> 20);
	text[size] = '\0';
	return strlen(text) == size ? 0 : error_set(err, "this is not a text file in UTF-8");
}

int card_load(struct card *card, const char *spec, struct error *err)
{
	FILE *file;
	char *text;
	int result;

	if (card_by_name(card, spec))
		return 0;
	file = fopen(spec, "re");
	if (!file)
		return error_set(err, "card \"%s\" is not " CARD_NAMES ", nor a saved \"ibv_devinfo -v\": %s",
				 spec, strerror(errno));

	text = malloc(MAX_FILE_SIZE);
	if (!text)
		result = error_set(err, "out of memory");
	else if (read_text(file, text, err))
		result = -1;
	else
		result = card_from_devinfo(card, text, err);
	free(text);
	fclose(file);
	return result ? error_set(err, "card %s: %s", spec, err->text) : 0;
}
