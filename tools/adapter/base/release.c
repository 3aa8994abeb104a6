// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/release.h"

#define QUEUE_BYTES (1 << 20)

struct job {
	void (*run)(const struct job *job);
	int fd;
	u8 *base;
	size_t size;
	size_t step;
};

static int queue[2] = { -1, -1 };

static void *run_jobs(void *started)
{
	struct job job;

	sem_post(started);
	while (read(queue[0], &job, sizeof(job)) == sizeof(job))
		job.run(&job);
	return NULL;
}

int release_start(void)
{
	static sem_t started;
	sigset_t all, usual;
	pthread_t thread;
	int err;

	if (pipe2(queue, O_CLOEXEC) || fcntl(queue[1], F_SETFL, O_NONBLOCK))
		return -errno;
	fcntl(queue[1], F_SETPIPE_SZ, QUEUE_BYTES);
	sem_init(&started, 0, 0);

	/* The thread inherits this mask, so that every signal goes to the event loop. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	err = pthread_create(&thread, NULL, run_jobs, &started);
	/* A thread starts with system calls that the sandbox refuses, so let it get past them. */
	if (!err)
		sem_wait(&started);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	return -err;
}

/* If the queue is full, doing the job here is what keeps the backlog bounded. */
static void submit(const struct job *job)
{
	if (queue[1] < 0 || write(queue[1], job, sizeof(*job)) != sizeof(*job))
		job->run(job);
}

static void close_fd(const struct job *job)
{
	close(job->fd);
}

void release_fd(int fd)
{
	submit(&(struct job){ .run = close_fd, .fd = fd });
}

static void drain_and_close(const struct job *job)
{
	char unread[4096];

	/* The socket has been shut down, so nothing more arrives and the loop ends. */
	while (recv(job->fd, unread, sizeof(unread), MSG_DONTWAIT) > 0)
		;
	close(job->fd);
}

void release_connection(int fd)
{
	if (shutdown(fd, SHUT_RDWR))
		release_fd(fd);
	else
		submit(&(struct job){ .run = drain_and_close, .fd = fd });
}

static void unmap_in_steps(const struct job *job)
{
	for (size_t done = 0; done < job->size; done += job->step)
		munmap(job->base + done, min(job->step, job->size - done));
}

void release_mapping(void *base, size_t size, size_t step)
{
	submit(&(struct job){ .run = unmap_in_steps, .base = base, .size = size, .step = step });
}
