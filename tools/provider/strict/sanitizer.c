// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Telling AddressSanitizer and Valgrind which buffers belong to the device. */
#include <sanitizer/asan_interface.h>
#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND				false
#define VALGRIND_MAKE_MEM_NOACCESS(start, length)	((void)0)
#define VALGRIND_MAKE_MEM_DEFINED(start, length)	((void)0)
#endif

#include "strict.h"

/* These exist only in a program that was built with AddressSanitizer. */
#pragma weak __asan_poison_memory_region
#pragma weak __asan_region_is_poisoned
#pragma weak __asan_unpoison_memory_region

/* gcc has no header for these. */
int __sanitizer_get_ownership(const volatile void *block) __attribute__((weak));
size_t __sanitizer_get_allocated_size(const volatile void *block) __attribute__((weak));
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
					      void (*on_free)(const volatile void *))
	__attribute__((weak));

bool sanitizer_active, sanitizer_marks_sends;

void sanitizer_mark(struct range range)
{
	if (__asan_poison_memory_region)
		__asan_poison_memory_region(range.start, range_length(range));
	VALGRIND_MAKE_MEM_NOACCESS(range.start, range_length(range));
}

void sanitizer_unmark(struct range range)
{
	if (!sanitizer_active)
		return;
	if (__asan_unpoison_memory_region)
		__asan_unpoison_memory_region(range.start, range_length(range));
	VALGRIND_MAKE_MEM_DEFINED(range.start, range_length(range));
}

static void check_freed(struct strict_context *strict, void *data)
{
	struct range range = *(struct range *)data;
	struct send_match send;
	struct stack call;

	if (strict_find_send(strict, range, VERBENA_OPS_DATA, &send) && send.qp) {
		stack_capture(&call);
		strict_report(strict, &(struct finding){ VERBENA_RULE_BUFFER_FREED, send.qp,
							 &strict_send_at(send.qp, send.index)->id,
							 &call },
			      "The call frees %zu bytes at %p, which this request uses.",
			      range_length(range), range.start);
		/* Later, this would make freed memory look allocated. */
		strict_unmark_sends(send.qp, range);
	}
	strict_receives_freed(strict, range);
}

static void on_malloc(const volatile void *block, size_t size)
{
}

/* AddressSanitizer itself lets a marked block be freed. The provider's own are never marked. */
static void on_free(const volatile void *block)
{
	struct range range = { .start = (uint8_t *)block };

	if (!__sanitizer_get_ownership(block))
		return;
	range.end = range.start + __sanitizer_get_allocated_size(block);
	if (__asan_region_is_poisoned(range.start, range_length(range)))
		strict_for_each_context(check_freed, &range);
}

void sanitizer_init(void)
{
	const char *mark_sends = getenv("VERBENA_MARK_SENDS");

	sanitizer_active = __asan_poison_memory_region || RUNNING_ON_VALGRIND;
	sanitizer_marks_sends = sanitizer_active && !(mark_sends && !strcmp(mark_sends, "0"));
	if (__asan_poison_memory_region)
		__sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}
