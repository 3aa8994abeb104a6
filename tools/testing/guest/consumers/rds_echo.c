// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rds_echo OWN-ADDRESS SERVER-ADDRESS: the server echoes datagrams, and the client checks them. */
#include <arpa/inet.h>
#include <err.h>
#include <linux/rds.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

#define ROUNDS		64
#define MAX_SIZE	65536

static char sent[MAX_SIZE], received[MAX_SIZE];

static struct sockaddr_in address(const char *text)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons(4000),
		.sin_addr.s_addr = inet_addr(text),
	};
}

static void echo(int fd)
{
	struct sockaddr_in peer;
	socklen_t length = sizeof(peer);
	ssize_t size = recvfrom(fd, received, MAX_SIZE, 0, (void *)&peer, &length);

	if (size < 0 || sendto(fd, received, size, 0, (void *)&peer, length) != size)
		err(1, "echo");
}

static void ask(int fd, const struct sockaddr_in *server, ssize_t size)
{
	for (ssize_t i = 0; i < size; i++)
		sent[i] = random();
	if (sendto(fd, sent, size, 0, (const void *)server, sizeof(*server)) != size)
		err(1, "send");
	if (recv(fd, received, MAX_SIZE, 0) != size || memcmp(sent, received, size))
		errx(1, "%zd bytes did not come back intact", size);
}

int main(int argc, char **argv)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0), transport = RDS_TRANS_IB;
	struct timeval timeout = { .tv_sec = 60 };
	struct sockaddr_in own, server;

	if (argc != 3)
		errx(2, "usage: rds_echo OWN-ADDRESS SERVER-ADDRESS");
	own = address(argv[1]);
	server = address(argv[2]);
	if (setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) ||
	    bind(fd, (void *)&own, sizeof(own)))
		err(1, "socket");
	/* A datagram for a port that is not yet bound would be dropped. */
	if (system("lab-sync"))
		return 1;

	for (int round = 0; round < ROUNDS; round++) {
		if (own.sin_addr.s_addr == server.sin_addr.s_addr)
			echo(fd);
		else
			ask(fd, &server, 1 + round * 1040);
	}
	/* Closing would cancel what is still on its way. */
	return !!system("lab-sync");
}
