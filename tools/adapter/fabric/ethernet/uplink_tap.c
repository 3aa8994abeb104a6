// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An uplink over a TAP interface. The sandbox cannot open /dev/net/tun again, so
 * one descriptor is attached to each interface that comes to have the name.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "fabric/ethernet/ethernet.h"
#include "fabric/ethernet/uplink.h"

#define TUN_DEVICE	"/dev/net/tun"
#define BATCH		64

static int interface_ioctl(const struct uplink *uplink, int fd, unsigned long call,
			   struct ifreq *request)
{
	memcpy(request->ifr_name, uplink->config.target, IFNAMSIZ);
	return ioctl(fd, call, request);
}

/* The kernel makes the interface if there is none and the caller may. */
static int attach(struct uplink *uplink, struct error *err)
{
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI };
	const char *name = uplink->config.target;

	if (!interface_ioctl(uplink, uplink->fd, TUNSETIFF, &request) || errno == EEXIST)
		return 0;
	if (errno == EPERM)
		return error_set(err, "this user may not use TAP interface %s: as root, make it with \"ip tuntap add %s mode tap user USER\"",
				 name, name);
	if (errno == EINVAL)
		return error_set(err, "%s is not a TAP interface with one queue", name);
	if (errno == EBUSY)
		return error_set(err, "another program is using TAP interface %s", name);
	return error_set_errno(err, "cannot attach to TAP interface %s", name);
}

static int tap_open(struct uplink *uplink, struct error *err)
{
	uplink->query_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (uplink->query_fd < 0)
		return error_set_errno(err, "cannot add uplink %s", uplink->config.name);
	uplink->fd = open(TUN_DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (uplink->fd < 0)
		return error_set_errno(err, "uplink %s needs " TUN_DEVICE, uplink->config.name);
	return attach(uplink, err);
}

static int examine(struct uplink *uplink)
{
	const char *name = uplink->config.target;
	struct ifreq request = {};

	/* Do not attach yet: that would create the interface while someone is replacing it. */
	if (interface_ioctl(uplink, uplink->query_fd, SIOCGIFMTU, &request))
		return error_set(&uplink->failure, "interface %s is gone", name);
	uplink->mtu = request.ifr_mtu;
	if (!uplink->connected && attach(uplink, &uplink->failure))
		return -1;
	if (interface_ioctl(uplink, uplink->query_fd, SIOCGIFFLAGS, &request) ||
	    !(request.ifr_flags & IFF_UP))
		return error_set(&uplink->failure, "interface %s is down: run \"ip link set %s up\"",
				 name, name);
	return 0;
}

static void tap_check(struct uplink *uplink)
{
	bool usable = !examine(uplink);

	if (usable && !uplink->connected)
		uplink_connected(uplink);
	else if (!usable && uplink->connected)
		uplink_lost(uplink);
}

static int tap_receive(struct uplink *uplink)
{
	u8 *frame = uplink->in.bytes;
	ssize_t length;

	for (int i = 0; i < BATCH; i++) {
		length = read(uplink->fd, frame, UPLINK_MAX_FRAME);
		if (length < 0)
			return errno == EAGAIN ? 0 :
			       error_set_errno(&uplink->failure, "the interface cannot be read");
		ethernet_receive(uplink, frame, length, NULL);
	}
	return 0;
}

static int tap_send(struct uplink *uplink)
{
	const u8 *frame;
	size_t length;

	for (int i = 0; i < BATCH && (frame = frame_queue_peek(&uplink->out, &length)); i++) {
		if (write(uplink->fd, frame, length) < 0) {
			if (errno == EAGAIN)
				break;
			if (errno == EIO || errno == EBADFD)
				return error_set(&uplink->failure, "interface %s is down or gone",
						 uplink->config.target);
			stats_failure(&uplink->stats, "frame", OUTCOME_DROPPED,
				      REASON_DROP_CONGESTION, NO_QPN);
		}
		frame_queue_pop(&uplink->out, length);
	}
	return 0;
}

const struct uplink_medium tap_medium = {
	.open = tap_open,
	.check = tap_check,
	.receive = tap_receive,
	.send = tap_send,
	.keeps_fd = true,
};
