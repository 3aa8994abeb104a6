// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#ifdef __x86_64__
#include <emmintrin.h>
#include <sys/platform/x86.h>
#endif

#include "device/copy.h"

#define CACHE_LINE		64U
/* Below this, choosing a method and aligning for it cost more than they save. */
#define MIN_LONG_COPY		256
/* Below this, starting a string instruction costs more than it saves. */
#define MIN_STRING_COPY		2048

/* One load and one store at any alignment. Volatile keeps the compiler from calling memcpy(). */
#define MOVE(type, to, from) do { \
	typedef type __aligned(1) unaligned; \
	\
	*(volatile unaligned *)(to) = *(const volatile unaligned *)(from); \
} while (0)

typedef u64 vector16 __attribute__((vector_size(16)));
typedef u64 vector32 __attribute__((vector_size(32)));

/* Moves the widest word that starts at @phase and fits in @length. Returns its size. */
static inline size_t move_widest(u8 *to, const u8 *from, size_t length, unsigned int phase)
{
	if (likely(!(phase % sizeof(u64)) && length >= sizeof(u64))) {
		MOVE(u64, to, from);
		return sizeof(u64);
	}
	if (!(phase % sizeof(u32)) && length >= sizeof(u32)) {
		MOVE(u32, to, from);
		return sizeof(u32);
	}
	if (!(phase % sizeof(u16)) && length >= sizeof(u16)) {
		MOVE(u16, to, from);
		return sizeof(u16);
	}
	MOVE(u8, to, from);
	return sizeof(u8);
}

void copy_in_order(u8 *to, const u8 *from, size_t length, unsigned int phase)
{
	for (size_t done = 0; done < length;) {
		__atomic_thread_fence(__ATOMIC_RELEASE);
		done += move_widest(to + done, from + done, length - done, phase + done);
	}
}

/* This and the functions below take whole words, starting at a word's beginning. */
static inline void move_words(u8 *to, const u8 *from, size_t length)
{
	size_t done = 0;

	for (; length - done >= sizeof(vector16); done += sizeof(vector16))
		MOVE(vector16, to + done, from + done);
	if (done < length)
		MOVE(u64, to + done, from + done);
}

#ifdef __x86_64__

/* A function that takes whole cache lines. */
typedef void line_mover(u8 *to, const u8 *from, size_t length);

__attribute__((target("avx2"))) static void move_lines_avx2(u8 *to, const u8 *from, size_t length)
{
	for (size_t done = 0; done < length; done += CACHE_LINE) {
		MOVE(vector32, to + done, from + done);
		MOVE(vector32, to + done + sizeof(vector32), from + done + sizeof(vector32));
	}
}

/* CPUs without AVX2 are mostly emulated ones, on which a vector costs far more than its words. */
static void move_lines_scalar(u8 *to, const u8 *from, size_t length)
{
	for (size_t done = 0; done < length; done += CACHE_LINE) {
#pragma GCC unroll 8
		for (size_t word = 0; word < CACHE_LINE; word += sizeof(u64))
			MOVE(u64, to + done + word, from + done + word);
	}
}

/* Unlike REP MOVSB, REP MOVSQ cannot be interrupted in the middle of a word. */
static void move_lines_string(u8 *to, const u8 *from, size_t length)
{
	size_t words = length / sizeof(u64);

	__asm__ __volatile__("rep movsq" : "+D" (to), "+S" (from), "+c" (words) : : "memory");
}

/* Bypassing the cache saves reading each line that is about to be replaced. */
static void move_lines_uncached(u8 *to, const u8 *from, size_t length)
{
	for (size_t done = 0; done < length; done += sizeof(__m128i))
		_mm_stream_si128((__m128i *)(to + done),
				 _mm_loadu_si128((const __m128i *)(from + done)));
}

static line_mover *best_mover(const u8 *to, const u8 *from, size_t length, enum copy_method method)
{
	if (method == COPY_UNCACHED)
		return move_lines_uncached;
	/* The string instruction beats a vector loop, but some CPUs crawl if it is out of step. */
	if (method == COPY_BETWEEN_GUESTS && length >= MIN_STRING_COPY &&
	    !(((uintptr_t)to - (uintptr_t)from) % CACHE_LINE) && CPU_FEATURE_ACTIVE(ERMS))
		return move_lines_string;
	return CPU_FEATURE_ACTIVE(AVX2) ? move_lines_avx2 : move_lines_scalar;
}

static __attribute__((noinline)) void move_many_words(u8 *to, const u8 *from, size_t length,
						      enum copy_method method)
{
	size_t head = ALIGN_DOWN(-(uintptr_t)to % CACHE_LINE, WORD_SIZE);
	size_t end = head + ALIGN_DOWN(length - head, CACHE_LINE);

	move_words(to, from, head);
	best_mover(to, from, length, method)(to + head, from + head, end - head);
	move_words(to + end, from + end, length - end);
}

#else

static void move_many_words(u8 *to, const u8 *from, size_t length, enum copy_method method)
{
	move_words(to, from, length);
}

#endif

void copy_unordered(u8 *to, const u8 *from, size_t length, unsigned int phase,
		    enum copy_method method)
{
	size_t head = min_t(size_t, -phase % WORD_SIZE, length);
	size_t words = ALIGN_DOWN(length - head, WORD_SIZE), end = head + words;

	if (unlikely(head))
		copy_in_order(to, from, head, phase);
	if (words >= MIN_LONG_COPY)
		move_many_words(to + head, from + head, words, method);
	else
		move_words(to + head, from + head, words);
	if (unlikely(end < length))
		copy_in_order(to + end, from + end, length - end, 0);
}

void copy_fence(enum copy_method method)
{
#ifdef __x86_64__
	/* A release does not order stores that bypass the cache. */
	if (unlikely(method == COPY_UNCACHED))
		_mm_sfence();
#endif
	__atomic_thread_fence(__ATOMIC_RELEASE);
}
