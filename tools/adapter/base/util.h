/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The kernel's everyday types and macros, for the adapter. */
#ifndef VERBENA_BASE_UTIL_H
#define VERBENA_BASE_UTIL_H

#include <assert.h>
#include <endian.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;	/* always unsigned long long: print it with %llu */
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

#define __printf(fmt, args)	__attribute__((format(printf, fmt, args)))
#define __packed		__attribute__((packed))
#define __aligned(n)		__attribute__((aligned(n)))
#define __noreturn		__attribute__((noreturn))
/* Never inlined, so that a function which inlines all its calls stays small. */
#define __cold			__attribute__((cold, noinline))
#define fallthrough		__attribute__((__fallthrough__))

#define likely(x)		__builtin_expect(!!(x), 1)
#define unlikely(x)		__builtin_expect(!!(x), 0)

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define container_of(ptr, type, member) \
	((type *)(void *)((char *)(ptr) - offsetof(type, member)))

#define BIT(n)			(1U << (n))
#define BIT_ULL(n)		(1ULL << (n))
#define DIV_ROUND_UP(n, d)	(((n) + (d) - 1) / (d))
/* @a is a power of two. */
#define ALIGN_DOWN(x, a)	((x) & ~((__typeof__(x))(a) - 1))
#define ALIGN(x, a)		ALIGN_DOWN((x) + ((__typeof__(x))(a) - 1), a)

#define PASTE_TOKENS(a, b)	a##b
#define PASTE(a, b)		PASTE_TOKENS(a, b)
#define UNIQUE_NAME(prefix)	PASTE(prefix, __COUNTER__)

/* The temporaries have unique names so that min() and max() can nest. */
#define PICK(op, a, b, x, y) \
	({ __auto_type x = (a); __auto_type y = (b); x op y ? x : y; })
#define min(a, b)		PICK(<, a, b, UNIQUE_NAME(x_), UNIQUE_NAME(y_))
#define max(a, b)		PICK(>, a, b, UNIQUE_NAME(x_), UNIQUE_NAME(y_))
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))
#define clamp(x, low, high)	min(max(x, low), high)

#define READ_ONCE(x)		(*(const volatile __typeof__(x) *)&(x))
#define WRITE_ONCE(x, value)	(*(volatile __typeof__(x) *)&(x) = (value))
#define barrier()		__asm__ __volatile__("" ::: "memory")

#define NSEC_PER_USEC		1000ULL
#define NSEC_PER_MSEC		1000000ULL
#define NSEC_PER_SEC		1000000000ULL

static inline bool is_power_of_2(u64 n)
{
	return n && !(n & (n - 1));
}

#endif
