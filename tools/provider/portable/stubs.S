/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the dynamic linker's PLT would be, but bound by library.c to one chosen libibverbs.
 * The Makefile writes stubs.inc, with a line "stub NAME" for each function.
 */
	.macro	stub name
	.text
	.globl	\name
	.hidden	\name
	.type	\name, %function
\name:
#if defined(__x86_64__)
	jmp	*.Ltarget_\name(%rip)
#elif defined(__aarch64__)
	adrp	x16, .Ltarget_\name
	ldr	x16, [x16, :lo12:.Ltarget_\name]
	br	x16
#else
#error "the portable provider has stubs for x86-64 and arm64 only"
#endif
	.section .rodata
.Lname_\name:
	.string	"\name"
	.data
.Ltarget_\name:
	.quad	0, .Lname_\name
	.endm

	.data
	.balign	8
	.globl	verbena_stubs
	.hidden	verbena_stubs
verbena_stubs:
#include "stubs.inc"
	.quad	0, 0

	.section .note.GNU-stack, "", %progbits
