/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Short forms of the json-c calls that requests and replies need. */
#ifndef VERBENA_BASE_JSON_H
#define VERBENA_BASE_JSON_H

#include <json.h>

#include "base/util.h"

static inline void json_set_string(struct json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(text));
}

static inline void json_set_u64(struct json_object *object, const char *key, u64 value)
{
	json_object_object_add(object, key, json_object_new_uint64(value));
}

static inline void json_set_bool(struct json_object *object, const char *key, bool value)
{
	json_object_object_add(object, key, json_object_new_boolean(value));
}

/* These three return the new, empty member. */
static inline struct json_object *json_add_object(struct json_object *object, const char *key)
{
	struct json_object *member = json_object_new_object();

	json_object_object_add(object, key, member);
	return member;
}

static inline struct json_object *json_add_array(struct json_object *object, const char *key)
{
	struct json_object *member = json_object_new_array();

	json_object_object_add(object, key, member);
	return member;
}

static inline struct json_object *json_append_object(struct json_object *array)
{
	struct json_object *member = json_object_new_object();

	json_object_array_add(array, member);
	return member;
}

/* A member that is missing or of another type reads as NULL, 0 or false. */
static inline struct json_object *json_get(struct json_object *object, const char *key,
					   enum json_type type)
{
	struct json_object *member = json_object_object_get(object, key);

	return json_object_is_type(member, type) ? member : NULL;
}

static inline const char *json_get_string(struct json_object *object, const char *key)
{
	return json_object_get_string(json_get(object, key, json_type_string));
}

static inline u64 json_get_u64(struct json_object *object, const char *key)
{
	return json_object_get_uint64(json_get(object, key, json_type_int));
}

static inline bool json_get_bool(struct json_object *object, const char *key)
{
	return json_object_get_boolean(json_get(object, key, json_type_boolean));
}

static inline struct json_object *json_element(struct json_object *object, const char *key,
					       size_t index)
{
	struct json_object *array = json_get(object, key, json_type_array);

	return array ? json_object_array_get_idx(array, index) : NULL;
}

/* Declares @item, and steps it through the array that is member @key of @object. */
#define json_for_each(item, object, key) \
	for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0) \
		for (struct json_object *item; (item = json_element(object, key, item##_index)); \
		     item##_index++)

#endif
