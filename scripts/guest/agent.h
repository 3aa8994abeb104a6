/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the agent's files share. scripts/labkit/frames.py describes the protocol. */
#ifndef LAB_AGENT_H
#define LAB_AGENT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define MAX_PAYLOAD	(256 * 1024)
#define OUTPUT_WINDOW	32	/* frames of output that may be on their way to the host */
#define OUTPUT_CREDIT	16	/* frames that each TAKEN from the host acknowledges */

enum kind { HELLO, START, STDIN, TAKEN, STDOUT, STDERR, EXIT, CLOSE, CLEAN_UP };

struct frame {
	uint32_t channel;
	uint32_t kind;
	uint32_t length;
	char payload[MAX_PAYLOAD + 1];
};

/* frame.c: each process has one frame, which it receives into and transmits from. */
extern struct frame frame;

void write_all(int fd, const void *buf, size_t length);
bool receive(int fd);
void transmit(int fd, enum kind kind, size_t length);

/* session.c */
int start_session(void);

/* processes.c */
struct process {
	pid_t pid;
	pid_t parent;
	char state;
	char name[16];
};

bool read_process(pid_t pid, struct process *process);
void for_each_process(void (*visit)(const struct process *process, void *data), void *data);
void mark_as_daemon(void);
bool has_children(void);
void kill_leftovers(int channel);

/* inspect.c */
int inspect(char **argv);

#endif
