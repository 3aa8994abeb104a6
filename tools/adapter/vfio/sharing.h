/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Whether a client really shares a RAM file that it has sent.
 *
 * QEMU sends the descriptor even of a backend with share=off, which it maps privately.
 * The guest and the adapter would then each see their own copy, and no access would
 * fail. Only /proc/PID/maps shows the difference, and the engine cannot open that. So it
 * puts a question in the kept state, which keeper/maps_reader.c answers.
 */
#ifndef VERBENA_VFIO_SHARING_H
#define VERBENA_VFIO_SHARING_H

#include <sys/stat.h>

#include "base/util.h"

enum sharing {
	SHARING_UNKNOWN,	/* the client's mappings cannot be read, or lack the file */
	SHARING_SHARED,
	SHARING_PRIVATE,
	SHARING_PENDING,
};

/* Each side stores its serial number last, with release order. */
struct sharing_query {
	u64 device;
	u64 inode;
	u32 asked;
	u32 answered;		/* equal to @asked once @answer holds */
	enum sharing answer;
};

struct vfio_dev;

/* Asks about @file. While the result is SHARING_PENDING, call again later with the same file. */
enum sharing vfio_check_sharing(struct vfio_dev *dev, const struct stat *file);

#endif
