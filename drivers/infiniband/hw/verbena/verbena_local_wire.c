// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * RoCEv2 packets between the adapter and the IP stack, so that routes, the firewall and qdiscs
 * apply to them. The ICRC covers the IP header, so the adapter writes and reads that itself,
 * which a UDP socket would not allow. Nothing here looks beyond the UDP header.
 */

#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <linux/pkt_sched.h>
#include <net/addrconf.h>
#include <net/ip.h>
#include <net/route.h>
#include <net/udp_tunnel.h>

#include "verbena_local.h"

/* The memory that packets may take up while they wait for the adapter. */
#define VERBENA_RECEIVE_LIMIT	SZ_8M

/*
 * Marks what one link sends to another over the loopback interface. A process cannot set it
 * without a capability, and so cannot speak for this machine's QPs through a UDP socket.
 */
#define VERBENA_LOOPBACK_PRIORITY	TC_PRIO_CONTROL

/* The sockets on RoCE's port, which the links of one network namespace share. */
struct verbena_udp_port {
	struct net *net;
	unsigned int users;
	struct socket *ipv4;
	struct socket *ipv6;		/* NULL if the kernel has no IPv6 */
};

/* In the cb of a received packet: the Ethernet header that the adapter will see. */
struct verbena_link_header {
	unsigned int length;
	union {
		struct ethhdr plain;
		struct vlan_ethhdr tagged;
	};
};

/* Changes under verbena_links_mutex, and is read under RCU. */
static LIST_HEAD(verbena_wires);

static struct verbena_link_header *verbena_link_header(struct sk_buff *skb)
{
	static_assert(sizeof(struct verbena_link_header) <= sizeof(skb->cb));
	return (void *)skb->cb;
}

static int verbena_find_vlan(struct net_device *dev, struct netdev_nested_priv *priv)
{
	if (!is_vlan_dev(dev))
		return 0;
	*(u16 *)priv->data = vlan_dev_vlan_id(dev);
	return 1;
}

/* The VLAN that the core gives to the GIDs of an interface: its own, or that of one below it. */
static u16 verbena_vlan_of(struct net_device *dev)
{
	u16 vlan = VERBENA_NO_VLAN;
	struct netdev_nested_priv priv = { .data = &vlan };

	if (!verbena_find_vlan(dev, &priv))
		netdev_walk_all_lower_dev_rcu(dev, verbena_find_vlan, &priv);
	return vlan;
}

/* A link has the addresses of its interface and of those stacked on it, such as VLANs. */
static struct verbena_local *verbena_link_of(struct net_device *dev)
{
	struct verbena_local *link, *below = NULL;

	list_for_each_entry_rcu(link, &verbena_wires, wire.node) {
		if (link->netdev == dev)
			return link;
		if (!below && netdev_has_upper_dev_all_rcu(link->netdev, dev))
			below = link;
	}
	return below;
}

static void verbena_make_link_header(struct sk_buff *skb, struct net_device *dev)
{
	struct verbena_link_header *header = verbena_link_header(skb);
	u16 vlan = verbena_vlan_of(dev);

	*header = (struct verbena_link_header) { .length = ETH_HLEN };
	if (skb->dev->type == ARPHRD_ETHER && skb_mac_header_was_set(skb) &&
	    skb_mac_header_len(skb) >= ETH_HLEN)
		memcpy(&header->plain, eth_hdr(skb), ETH_HLEN);
	header->plain.h_proto = skb->protocol;

	if (vlan != VERBENA_NO_VLAN) {
		header->length = VLAN_ETH_HLEN;
		header->tagged.h_vlan_proto = htons(ETH_P_8021Q);
		header->tagged.h_vlan_TCI = htons(vlan);
		header->tagged.h_vlan_encapsulated_proto = skb->protocol;
	}
}

static bool verbena_enqueue(struct verbena_local *link, struct sk_buff *skb)
{
	struct verbena_wire *wire = &link->wire;
	bool fits;

	spin_lock(&wire->received.lock);
	fits = wire->received_bytes < VERBENA_RECEIVE_LIMIT;
	if (fits) {
		wire->received_bytes += skb->truesize;
		__skb_queue_tail(&wire->received, skb);
		if (skb_queue_len(&wire->received) == 1)
			wake_up_interruptible_poll(&link->session.readable, EPOLLIN);
	}
	spin_unlock(&wire->received.lock);
	return fits;
}

static int verbena_receive(struct sock *sk, struct sk_buff *skb)
{
	/* For a packet from this machine, this is the interface that has the address. */
	int ifindex = skb->protocol == htons(ETH_P_IP) ? inet_iif(skb) : IP6CB(skb)->iif;
	struct net_device *dev = dev_get_by_index_rcu(sock_net(sk), ifindex);
	struct verbena_local *link = dev ? verbena_link_of(dev) : NULL;

	/* The adapter delivers a link's own multicast itself. */
	if (!link || !READ_ONCE(link->session.ready) || skb->pkt_type == PACKET_LOOPBACK)
		goto drop;
	if (skb->dev->flags & IFF_LOOPBACK && skb->priority != VERBENA_LOOPBACK_PRIORITY)
		goto drop;

	__skb_push(skb, -skb_network_offset(skb));
	verbena_make_link_header(skb, dev);
	if (verbena_link_header(skb)->length + skb->len > VERBENA_LOCAL_MAX_FRAME)
		goto drop;

	skb_orphan(skb);
	skb_dst_drop(skb);
	skb->dev = NULL;
	if (verbena_enqueue(link, skb))
		return 0;
drop:
	kfree_skb(skb);
	return 0;
}

static size_t verbena_frame_length(struct sk_buff *skb)
{
	return verbena_link_header(skb)->length + skb->len;
}

static int verbena_copy_frame(struct sk_buff *skb, char __user *buf)
{
	struct verbena_link_header *header = verbena_link_header(skb);
	struct {
		struct verbena_local_msg msg;
		struct vlan_ethhdr link;
	} start = {
		.msg = { .type = VERBENA_LOCAL_FRAME, .length = verbena_frame_length(skb) },
		.link = header->tagged,
	};
	size_t length = sizeof(start.msg) + min_t(size_t, header->length, sizeof(start.link));
	struct iovec rest = { .iov_base = buf + length, .iov_len = skb->len };
	struct iov_iter iter;

	if (copy_to_user(buf, &start, length))
		return -EFAULT;

	iov_iter_init(&iter, ITER_DEST, &rest, 1, skb->len);
	return skb_copy_datagram_iter(skb, 0, &iter, skb->len);
}

/* Fills @buf with as many received frames as fit, as messages. Returns their size. */
ssize_t verbena_wire_read(struct verbena_local *link, char __user *buf, size_t size)
{
	struct verbena_wire *wire = &link->wire;
	struct sk_buff_head batch;
	struct sk_buff *skb;
	size_t done = 0;
	int err = 0;

	if (skb_queue_empty_lockless(&wire->received))
		return 0;

	__skb_queue_head_init(&batch);
	spin_lock_bh(&wire->received.lock);
	while ((skb = skb_peek(&wire->received)) &&
	       verbena_local_msg_size(verbena_frame_length(skb)) <= size) {
		size -= verbena_local_msg_size(verbena_frame_length(skb));
		wire->received_bytes -= skb->truesize;
		__skb_unlink(skb, &wire->received);
		__skb_queue_tail(&batch, skb);
	}
	spin_unlock_bh(&wire->received.lock);

	while ((skb = __skb_dequeue(&batch))) {
		if (!err)
			err = verbena_copy_frame(skb, buf + done);
		done += verbena_local_msg_size(verbena_frame_length(skb));
		consume_skb(skb);
	}
	if (err)
		return err;
	return done;
}

static bool verbena_has_address(struct net_device *dev, const struct in6_addr *addr)
{
	const struct in_ifaddr *ifa;
	struct in_device *in_dev;

	if (!ipv6_addr_v4mapped(addr))
		return IS_ENABLED(CONFIG_IPV6) && rcu_access_pointer(dev->ip6_ptr) &&
		       ipv6_chk_addr(dev_net(dev), addr, dev, true);

	in_dev = __in_dev_get_rcu(dev);
	if (in_dev)
		in_dev_for_each_ifa_rcu(ifa, in_dev)
			if (ifa->ifa_local == addr->s6_addr32[3])
				return true;
	return false;
}

struct verbena_source_search {
	const struct verbena_flow *flow;
	struct net *net;
	struct net_device *found;
};

static int verbena_match_source(struct net_device *dev, struct netdev_nested_priv *priv)
{
	struct verbena_source_search *search = priv->data;

	if (!net_eq(dev_net(dev), search->net) || verbena_vlan_of(dev) != search->flow->vlan ||
	    !verbena_has_address(dev, &search->flow->source))
		return 0;
	search->found = dev;
	return 1;
}

/* Returns NULL unless the source address is one of the link's, so the adapter can forge none. */
static struct net_device *verbena_find_source(struct verbena_local *link,
					      const struct verbena_flow *flow)
{
	struct verbena_source_search search = { .flow = flow, .net = dev_net(link->netdev) };
	struct netdev_nested_priv priv = { .data = &search };

	if (!verbena_match_source(link->netdev, &priv))
		netdev_walk_all_upper_dev_rcu(link->netdev, verbena_match_source, &priv);
	return search.found;
}

/* A packet leaves by the interface of its source address, unless it is for this machine. */
static struct dst_entry *verbena_route_ipv4(struct net_device *dev, const struct verbena_flow *flow)
{
	struct flowi4 key = {
		.flowi4_proto = IPPROTO_UDP,
		.saddr = flow->source.s6_addr32[3],
		.daddr = flow->destination.s6_addr32[3],
		.fl4_sport = flow->source_port,
		.fl4_dport = htons(ROCE_V2_UDP_DPORT),
	};
	struct rtable *route;

	if (inet_addr_type(dev_net(dev), key.daddr) != RTN_LOCAL)
		key.flowi4_oif = dev->ifindex;
	route = ip_route_output_key(dev_net(dev), &key);
	return IS_ERR(route) ? NULL : &route->dst;
}

static struct dst_entry *verbena_route_ipv6(struct net_device *dev, const struct verbena_flow *flow)
{
	struct flowi6 key = {
		.flowi6_proto = IPPROTO_UDP,
		.saddr = flow->source,
		.daddr = flow->destination,
		.fl6_sport = flow->source_port,
		.fl6_dport = htons(ROCE_V2_UDP_DPORT),
	};
	struct dst_entry *dst;

	if (ipv6_addr_type(&key.daddr) & IPV6_ADDR_LINKLOCAL ||
	    !ipv6_chk_addr(dev_net(dev), &key.daddr, NULL, false))
		key.flowi6_oif = dev->ifindex;
	dst = ip6_dst_lookup_flow(dev_net(dev), NULL, &key, NULL);
	return IS_ERR(dst) ? NULL : dst;
}

static void verbena_update_route(struct verbena_local *link, struct verbena_route *route,
				 const struct verbena_flow *flow)
{
	struct net_device *dev;

	if (route->dst && !memcmp(&route->flow, flow, sizeof(*flow)))
		return;

	dst_release(route->dst);
	*route = (struct verbena_route) { .flow = *flow };
	dev = verbena_find_source(link, flow);
	if (dev && ipv6_addr_v4mapped(&flow->source))
		route->dst = verbena_route_ipv4(dev, flow);
	else if (dev && IS_ENABLED(CONFIG_IPV6))
		route->dst = verbena_route_ipv6(dev, flow);
}

/* These two return the length of an IP header that UDP's directly follows, or 0. */
static size_t verbena_parse_ipv4(const struct sk_buff *skb, struct verbena_flow *flow)
{
	const struct iphdr *ip = ip_hdr(skb);

	if (skb->len < sizeof(*ip) || ip->version != 4 || ip_hdrlen(skb) != sizeof(*ip) ||
	    ip->protocol != IPPROTO_UDP || ip_is_fragment(ip))
		return 0;

	ipv6_addr_set_v4mapped(ip->saddr, &flow->source);
	ipv6_addr_set_v4mapped(ip->daddr, &flow->destination);
	return sizeof(*ip);
}

static size_t verbena_parse_ipv6(const struct sk_buff *skb, struct verbena_flow *flow)
{
	const struct ipv6hdr *ip = ipv6_hdr(skb);

	if (skb->len < sizeof(*ip) || ip->version != 6 || ip->nexthdr != IPPROTO_UDP ||
	    ipv6_addr_v4mapped(&ip->saddr))
		return 0;

	flow->source = ip->saddr;
	flow->destination = ip->daddr;
	return sizeof(*ip);
}

/* Strips the Ethernet header. Returns false unless the rest is a packet to RoCE's port. */
static bool verbena_parse_frame(struct sk_buff *skb, struct verbena_flow *flow)
{
	const struct vlan_ethhdr *link = (void *)skb->data;
	size_t ip_length = 0;

	if (skb->len < VLAN_ETH_HLEN)
		return false;

	if (link->h_vlan_proto == htons(ETH_P_8021Q)) {
		flow->vlan = ntohs(link->h_vlan_TCI) & VLAN_VID_MASK;
		skb->protocol = link->h_vlan_encapsulated_proto;
		__skb_pull(skb, VLAN_ETH_HLEN);
	} else {
		flow->vlan = VERBENA_NO_VLAN;
		skb->protocol = link->h_vlan_proto;
		__skb_pull(skb, ETH_HLEN);
	}
	skb_reset_network_header(skb);

	if (skb->protocol == htons(ETH_P_IP))
		ip_length = verbena_parse_ipv4(skb, flow);
	else if (skb->protocol == htons(ETH_P_IPV6))
		ip_length = verbena_parse_ipv6(skb, flow);
	if (!ip_length || skb->len < ip_length + sizeof(struct udphdr))
		return false;

	skb_set_transport_header(skb, ip_length);
	flow->source_port = udp_hdr(skb)->source;
	return udp_hdr(skb)->dest == htons(ROCE_V2_UDP_DPORT);
}

/* Fails only for what the adapter may not send. A packet with no route is lost, as on a wire. */
int verbena_wire_send(struct verbena_local *link, struct verbena_route *route,
		      const char __user *frame, size_t length)
{
	struct verbena_flow flow;
	struct sk_buff *skb;
	int err = 0;

	/* This packet may be what frees memory, so it must not wait for any. */
	skb = alloc_skb(LL_MAX_HEADER + NET_IP_ALIGN + length,
			GFP_ATOMIC | __GFP_MEMALLOC | __GFP_NOWARN);
	if (!skb)
		return 0;

	skb_reserve(skb, LL_MAX_HEADER + NET_IP_ALIGN);
	if (copy_from_user(skb_put(skb, length), frame, length))
		err = -EFAULT;
	else if (!verbena_parse_frame(skb, &flow))
		err = -EINVAL;
	if (err)
		goto out_free;

	rcu_read_lock();
	/* The interface is held until a grace period after this is cleared. */
	if (!READ_ONCE(link->wire.port))
		goto out_unlock;
	verbena_update_route(link, route, &flow);
	if (!route->dst)
		goto out_unlock;

	skb_dst_set(skb, dst_clone(route->dst));
	if (route->dst->dev->flags & IFF_LOOPBACK)
		skb->priority = VERBENA_LOOPBACK_PRIORITY;
	if (IS_ENABLED(CONFIG_IPV6) && skb->protocol == htons(ETH_P_IPV6))
		ip6_local_out(dev_net(link->netdev), NULL, skb);
	else
		ip_local_out(dev_net(link->netdev), NULL, skb);
	skb = NULL;
out_unlock:
	rcu_read_unlock();
out_free:
	kfree_skb(skb);
	return err;
}

static int verbena_listen(struct net *net, int family, struct socket **socket)
{
	struct udp_tunnel_sock_cfg tunnel = { .encap_type = 1, .encap_rcv = verbena_receive };
	struct udp_port_cfg config = {
		.family = family,
		.local_udp_port = htons(ROCE_V2_UDP_DPORT),
		.ipv6_v6only = true,
	};
	int err = udp_sock_create(net, &config, socket);

	if (err || !*socket) {
		*socket = NULL;
		return err;
	}

	setup_udp_tunnel_sock(net, (*socket)->sk, &tunnel);
	/* Writeback and swap wait for what arrives here, so it may use the memory reserves. */
	sk_set_memalloc((*socket)->sk);
	return 0;
}

static void verbena_close_socket(struct socket *socket)
{
	if (!socket)
		return;

	sk_clear_memalloc(socket->sk);
	udp_tunnel_sock_release(socket->sk);
}

static void verbena_put_port(struct verbena_udp_port *port)
{
	if (--port->users)
		return;

	verbena_close_socket(port->ipv6);
	verbena_close_socket(port->ipv4);
	kfree(port);
}

static struct verbena_udp_port *verbena_get_port(struct net *net)
{
	struct verbena_udp_port *port;
	struct verbena_wire *wire;
	int err;

	list_for_each_entry(wire, &verbena_wires, node) {
		if (net_eq(wire->port->net, net)) {
			wire->port->users++;
			return wire->port;
		}
	}

	port = kzalloc_obj(*port);
	if (!port)
		return ERR_PTR(-ENOMEM);

	port->net = net;
	port->users = 1;
	err = verbena_listen(net, AF_INET, &port->ipv4);
	if (!err)
		err = verbena_listen(net, AF_INET6, &port->ipv6);
	if (err && err != -EAFNOSUPPORT) {
		verbena_put_port(port);
		return ERR_PTR(err);
	}
	return port;
}

int verbena_wire_start(struct verbena_local *link)
{
	struct verbena_udp_port *port;

	lockdep_assert_held(&verbena_links_mutex);

	port = verbena_get_port(dev_net(link->netdev));
	if (IS_ERR(port))
		return PTR_ERR(port);

	WRITE_ONCE(link->wire.port, port);
	list_add_tail_rcu(&link->wire.node, &verbena_wires);
	return 0;
}

/* Does nothing to a link that has no wire. */
void verbena_wire_stop(struct verbena_local *link)
{
	struct verbena_udp_port *port = link->wire.port;

	lockdep_assert_held(&verbena_links_mutex);

	if (!port)
		return;

	WRITE_ONCE(link->wire.port, NULL);
	list_del_rcu(&link->wire.node);
	synchronize_net();
	verbena_put_port(port);
	skb_queue_purge(&link->wire.received);
}
