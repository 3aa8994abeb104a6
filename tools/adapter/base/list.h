/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A circular, doubly linked list whose nodes are embedded in their owners.
 * A node that is on no list points to itself, so it can be removed twice.
 */
#ifndef VERBENA_BASE_LIST_H
#define VERBENA_BASE_LIST_H

#include "base/util.h"

struct list {
	struct list *next;
	struct list *prev;
};

#define LIST_INITIALIZER(name) { &(name), &(name) }

static inline void list_init(struct list *node)
{
	node->next = node;
	node->prev = node;
}

static inline bool list_empty(const struct list *head)
{
	return head->next == head;
}

static inline bool list_linked(const struct list *node)
{
	return !list_empty(node);
}

static inline void list_add_tail(struct list *node, struct list *head)
{
	node->next = head;
	node->prev = head->prev;
	node->prev->next = node;
	head->prev = node;
}

static inline void list_add(struct list *node, struct list *head)
{
	list_add_tail(node, head->next);
}

static inline void list_del(struct list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	list_init(node);
}

static inline void list_move_tail(struct list *node, struct list *head)
{
	list_del(node);
	list_add_tail(node, head);
}

static inline void *list_owner(const struct list *node, const struct list *head, size_t offset)
{
	return node == head ? NULL : (char *)node - offset;
}

/* These give NULL for an empty list, and after the last entry. */
#define list_first(head, type, member) \
	((type *)list_owner((head)->next, head, offsetof(type, member)))
#define list_next(pos, head, member) \
	((__typeof__(pos))list_owner((pos)->member.next, head, \
				     offsetof(__typeof__(*(pos)), member)))

/* @pos is NULL after a loop that ran to its end. */
#define list_for_each_entry(pos, head, member) \
	for ((pos) = list_first(head, __typeof__(*(pos)), member); (pos); \
	     (pos) = list_next(pos, head, member))

/* The body may remove @pos, but no other entry. */
#define list_for_each_entry_safe(pos, tmp, head, member) \
	for ((pos) = list_first(head, __typeof__(*(pos)), member); \
	     (pos) && ((tmp) = list_next(pos, head, member), true); (pos) = (tmp))

#endif
