// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reading and writing frames. */
#include <stddef.h>
#include <unistd.h>

#include "agent.h"

#define HEADER_SIZE offsetof(struct frame, payload)

struct frame frame;

static bool read_all(int fd, void *buf, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t n = read(fd, (char *)buf + done, length - done);

		if (n <= 0)
			return false;
		done += n;
	}
	return true;
}

void write_all(int fd, const void *buf, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t n = write(fd, (const char *)buf + done, length - done);

		if (n <= 0)
			return;
		done += n;
	}
}

bool receive(int fd)
{
	if (!read_all(fd, &frame, HEADER_SIZE) || frame.length > MAX_PAYLOAD)
		return false;
	frame.payload[frame.length] = 0;
	return read_all(fd, frame.payload, frame.length);
}

void transmit(int fd, enum kind kind, size_t length)
{
	frame.kind = kind;
	frame.length = length;
	write_all(fd, &frame, HEADER_SIZE + length);
}
