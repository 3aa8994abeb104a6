// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/reason.h"

#define COUNTER_ROW(id, name, meaning) { name, meaning },

static const struct {
	const char *name;
	const char *meaning;
} counters[] = {
	VERBENA_COUNTER_LIST(COUNTER_ROW)
};

#define OWN_ROW(id, number, advice) \
	[number] = { NULL, NULL, advice, VERBENA_CNT_##id },
#define SHARED_ROW(id, number, counter, name, meaning, advice) \
	[number] = { name, meaning, advice, VERBENA_CNT_##counter },

static const struct reason_info reasons[REASON_LIMIT] = {
	REASON_LIST(OWN_ROW, SHARED_ROW)
};

const char *counter_name(enum verbena_counter counter)
{
	return counters[counter].name;
}

const char *counter_meaning(enum verbena_counter counter)
{
	return counters[counter].meaning;
}

bool reason_exists(unsigned int number)
{
	return number < REASON_LIMIT && reasons[number].advice;
}

struct reason_info reason_info(enum reason reason)
{
	struct reason_info info = reasons[reason];

	if (!info.name) {
		info.name = counter_name(info.counter);
		info.meaning = counter_meaning(info.counter);
	}
	return info;
}
