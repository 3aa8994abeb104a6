// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The driver's bus operations, as messages to and from the adapter that has a link. */

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/poll.h>
#include <linux/uaccess.h>
#include <net/dst.h>
#include <rdma/verbena_hw_link.h>

#include "verbena_local.h"

/* Processes may fill this much of the queue. The rest is for the kernel, which cannot wait. */
#define VERBENA_USER_QUEUE	(VERBENA_LOCAL_QUEUE / 8)
#define VERBENA_DOORBELL_WAIT	(10 * HZ)
#define VERBENA_READ_BATCH	16

static u32 *verbena_state(struct verbena_session *session)
{
	return &session->registers[VERBENA_REG_STATE / sizeof(u32)];
}

static void verbena_post_locked(struct verbena_session *session, u32 type, u32 key, u32 value)
{
	struct verbena_local_msg msg = { .type = type, .key = key, .value = value };

	lockdep_assert_held(&session->lock);

	if (!session->ready)
		return;
	/* An adapter that is this far behind has stalled. The next health check resets it. */
	if (!kfifo_put(&session->queue, msg))
		*verbena_state(session) = VERBENA_HW_FATAL;
	else if (kfifo_len(&session->queue) == 1)
		wake_up_interruptible_poll(&session->readable, EPOLLIN);
}

static void verbena_post(struct verbena_session *session, u32 type, u32 key, u32 value)
{
	unsigned long flags;

	spin_lock_irqsave(&session->lock, flags);
	verbena_post_locked(session, type, key, value);
	spin_unlock_irqrestore(&session->lock, flags);
}

static u32 verbena_local_read(struct verbena_adapter *adapter, enum verbena_reg reg)
{
	struct verbena_session *session = &to_local(adapter)->session;
	u32 value = VERBENA_NO_ANSWER;

	spin_lock_irq(&session->lock);
	if (session->ready)
		value = session->registers[reg / sizeof(u32)];
	spin_unlock_irq(&session->lock);
	return value;
}

/* A read cannot wait for the adapter, so the state changes here, ahead of the adapter's own. */
static void verbena_local_write(struct verbena_adapter *adapter, enum verbena_reg reg, u32 value)
{
	struct verbena_session *session = &to_local(adapter)->session;

	spin_lock_irq(&session->lock);
	if (reg == VERBENA_REG_CONTROL && value == VERBENA_CONTROL_ENABLE)
		*verbena_state(session) = VERBENA_HW_READY;
	verbena_post_locked(session, VERBENA_LOCAL_REGISTER, reg, value);
	spin_unlock_irq(&session->lock);
}

static void verbena_local_ring_doorbell(struct verbena_adapter *adapter, u32 qpn)
{
	verbena_post(&to_local(adapter)->session, VERBENA_LOCAL_DOORBELL, VERBENA_KERNEL_CONTEXT,
		     qpn);
}

static bool verbena_has_user_room(struct verbena_session *session)
{
	/* A stale length only lets the queue grow a little past the limit. */
	return data_race(kfifo_len(&session->queue)) < VERBENA_USER_QUEUE;
}

static int verbena_local_ring_user_doorbell(struct verbena_adapter *adapter, u32 context, u32 qpn)
{
	struct verbena_session *session = &to_local(adapter)->session;

	/* After a timeout it rings all the same, because a lost doorbell would hang the QP. */
	if (wait_event_killable_timeout(session->room, verbena_has_user_room(session),
					VERBENA_DOORBELL_WAIT) < 0)
		return -EINTR;

	verbena_post(session, VERBENA_LOCAL_DOORBELL, context, qpn);
	return 0;
}

static int verbena_local_request_vectors(struct verbena_adapter *adapter, unsigned int wanted)
{
	unsigned int count = min_t(unsigned int, wanted, VERBENA_MAX_VECTORS);

	/* Pairs with verbena_raise(), which must find the event queues set up. */
	smp_store_release(&to_local(adapter)->session.num_vectors, count);
	return count;
}

static void verbena_local_free_vectors(struct verbena_adapter *adapter)
{
	WRITE_ONCE(to_local(adapter)->session.num_vectors, 0);
	synchronize_rcu();
}

/* The handlers, and the softirqs that they raise, run in the adapter's own system call. */
static void verbena_raise(struct verbena_local *link, u32 vector)
{
	rcu_read_lock_bh();
	/* Pairs with verbena_local_request_vectors(). */
	if (vector < smp_load_acquire(&link->session.num_vectors))
		verbena_interrupt(&link->adapter, vector);
	rcu_read_unlock_bh();
}

/* Empty: the window opens when the adapter confirms the last reset. */
static void verbena_local_enable_dma(struct verbena_adapter *adapter)
{
}

/* Shuts the window and forgets all that the adapter has not read yet. */
static void verbena_cut_off(struct verbena_local *link, bool adapter_stays)
{
	struct verbena_session *session = &link->session;

	mutex_lock(&session->reset_lock);
	verbena_window_shut(&link->window);
	session->resets++;

	spin_lock_irq(&session->lock);
	if (!adapter_stays)
		WRITE_ONCE(session->ready, false);
	*verbena_state(session) = VERBENA_HW_DISABLED;
	kfifo_reset(&session->queue);
	verbena_post_locked(session, VERBENA_LOCAL_RESET, session->resets, 0);
	spin_unlock_irq(&session->lock);
	mutex_unlock(&session->reset_lock);
	wake_up_all(&session->room);
}

static bool verbena_local_fence(struct verbena_adapter *adapter)
{
	verbena_cut_off(to_local(adapter), true);
	return true;
}

/* Only verbena_cut_off() gives these two answers, and it has shut the window by then. */
static bool verbena_local_dma_has_stopped(struct verbena_adapter *adapter)
{
	u32 state = verbena_local_read(adapter, VERBENA_REG_STATE);

	return state == VERBENA_NO_ANSWER || state == VERBENA_HW_DISABLED;
}

static void verbena_local_flush_unmaps(struct verbena_adapter *adapter)
{
	verbena_window_flush(&to_local(adapter)->window);
}

const struct verbena_bus_ops verbena_local_ops = {
	.read			= verbena_local_read,
	.write			= verbena_local_write,
	.ring_doorbell		= verbena_local_ring_doorbell,
	.ring_user_doorbell	= verbena_local_ring_user_doorbell,
	.request_vectors	= verbena_local_request_vectors,
	.free_vectors		= verbena_local_free_vectors,
	.enable_dma		= verbena_local_enable_dma,
	.try_fence		= verbena_local_fence,
	.dma_has_stopped	= verbena_local_dma_has_stopped,
	.flush_unmaps		= verbena_local_flush_unmaps,
	.link_deleted		= verbena_local_delete,
};

/* An adapter that was stopped in the middle of a copy must not finish it in the next epoch. */
static void verbena_reset_done(struct verbena_local *link, u32 number)
{
	mutex_lock(&link->session.reset_lock);
	if (number == link->session.resets)
		verbena_window_open(&link->window);
	mutex_unlock(&link->session.reset_lock);
}

static int verbena_set_register(struct verbena_local *link, u32 offset, u32 value)
{
	struct verbena_session *session = &link->session;

	if (offset % sizeof(u32) || offset >= sizeof(session->registers))
		return -EINVAL;
	/* These are for raw Ethernet, which needs an interface of the device's own. */
	if (offset == VERBENA_REG_FEATURES)
		value &= ~(VERBENA_FEATURE_TSO | VERBENA_FEATURE_STEERING);

	mutex_lock(&session->reset_lock);
	spin_lock_irq(&session->lock);
	/* Of its states the adapter reports only failure, and one from before a reset is past. */
	if (offset != VERBENA_REG_STATE || (value == VERBENA_HW_FATAL && link->window.open))
		session->registers[offset / sizeof(u32)] = value;
	spin_unlock_irq(&session->lock);
	mutex_unlock(&session->reset_lock);
	return 0;
}

static void verbena_set_ready(struct verbena_local *link)
{
	struct verbena_session *session = &link->session;

	spin_lock_irq(&session->lock);
	WRITE_ONCE(session->ready, true);
	*verbena_state(session) = VERBENA_HW_DISABLED;
	spin_unlock_irq(&session->lock);
	verbena_local_session_ready(link);
}

static int verbena_handle_msg(struct verbena_local *link, const struct verbena_local_msg *msg)
{
	if (msg->length)
		return -EINVAL;

	switch (msg->type) {
	case VERBENA_LOCAL_INTERRUPT:
		verbena_raise(link, msg->key);
		return 0;
	case VERBENA_LOCAL_REGISTER:
		return verbena_set_register(link, msg->key, msg->value);
	case VERBENA_LOCAL_RESET:
		verbena_reset_done(link, msg->key);
		return 0;
	case VERBENA_LOCAL_PAGE_TABLES:
		return verbena_window_allocate_tables(&link->window,
						      (u64)msg->key << 32 | msg->value);
	case VERBENA_LOCAL_READY:
		if (READ_ONCE(link->session.ready))
			return -EINVAL;
		verbena_set_ready(link);
		return 0;
	default:
		return -EINVAL;
	}
}

/* Returns the size of the message at @buf, or a negative errno. */
static ssize_t verbena_write_msg(struct verbena_local *link, struct verbena_route *route,
				 const char __user *buf, size_t size)
{
	struct verbena_local_msg msg;
	int err;

	if (size < sizeof(msg))
		return -EINVAL;
	if (copy_from_user(&msg, buf, sizeof(msg)))
		return -EFAULT;
	if (msg.length > VERBENA_LOCAL_MAX_FRAME || verbena_local_msg_size(msg.length) > size)
		return -EINVAL;

	if (msg.type == VERBENA_LOCAL_FRAME)
		err = verbena_wire_send(link, route, buf + sizeof(msg), msg.length);
	else
		err = verbena_handle_msg(link, &msg);
	if (err)
		return err;
	return verbena_local_msg_size(msg.length);
}

static ssize_t verbena_session_write(struct file *file, const char __user *buf, size_t size,
				     loff_t *pos)
{
	struct verbena_local *link = file->private_data;
	struct verbena_route route = {};
	ssize_t part = 0;
	size_t done;

	for (done = 0; done < size && !fatal_signal_pending(current); done += part) {
		part = verbena_write_msg(link, &route, buf + done, size - done);
		if (part < 0)
			break;
		cond_resched();
	}
	dst_release(route.dst);
	return done ?: part;
}

static ssize_t verbena_session_read(struct file *file, char __user *buf, size_t size, loff_t *pos)
{
	struct verbena_local *link = file->private_data;
	struct verbena_session *session = &link->session;
	struct verbena_local_msg msgs[VERBENA_READ_BATCH];
	unsigned int count;
	size_t done = 0;
	ssize_t frames;

	if (READ_ONCE(link->removed))
		return 0;
	if (size < verbena_local_msg_size(VERBENA_LOCAL_MAX_FRAME))
		return -EINVAL;

	/* Half of the room is left for frames, so that neither kind can starve the other. */
	do {
		count = kfifo_out_spinlocked(&session->queue, msgs, ARRAY_SIZE(msgs),
					     &session->lock);
		if (copy_to_user(buf + done, msgs, count * sizeof(*msgs)))
			return -EFAULT;
		done += count * sizeof(*msgs);
	} while (count == ARRAY_SIZE(msgs) && done < size / 2);
	if (done && wq_has_sleeper(&session->room))
		wake_up_all(&session->room);

	frames = verbena_wire_read(link, buf + done, size - done);
	if (frames < 0)
		return frames;
	return done + frames ?: -EAGAIN;
}

static __poll_t verbena_session_poll(struct file *file, poll_table *wait)
{
	struct verbena_local *link = file->private_data;
	struct verbena_session *session = &link->session;

	poll_wait(file, &session->readable, wait);
	if (READ_ONCE(link->removed))
		return EPOLLIN | EPOLLHUP;
	if (kfifo_is_empty_spinlocked(&session->queue, &session->lock) &&
	    skb_queue_empty_lockless(&link->wire.received))
		return 0;
	return EPOLLIN | EPOLLRDNORM;
}

static int verbena_session_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct verbena_local *link = file->private_data;

	return verbena_window_mmap(&link->window, vma);
}

static int verbena_session_release(struct inode *inode, struct file *file)
{
	struct verbena_local *link = file->private_data;
	bool served = READ_ONCE(link->session.ready);

	verbena_cut_off(link, false);
	/* With no event behind it, this makes the driver check the adapter's health. */
	verbena_raise(link, 0);
	verbena_local_session_closed(link, served);
	put_device(&link->pdev.dev);
	return 0;
}

static const struct file_operations verbena_session_fops = {
	.owner		= THIS_MODULE,
	.read		= verbena_session_read,
	.write		= verbena_session_write,
	.poll		= verbena_session_poll,
	.mmap		= verbena_session_mmap,
	.release	= verbena_session_release,
};

/* Gives the link to the calling process. Returns the descriptor. */
int verbena_session_open(struct verbena_local *link)
{
	struct file *file;
	int fd;

	lockdep_assert_held(&verbena_links_mutex);

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;

	file = anon_inode_getfile("[verbena]", &verbena_session_fops, link, O_RDWR);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}

	/* All anonymous files share one inode, but pages are taken from one link at a time. */
	link->window.mapping.host = file_inode(file);
	file->f_mapping = &link->window.mapping;
	memset(link->session.registers, 0, sizeof(link->session.registers));
	link->session.taken = true;
	get_device(&link->pdev.dev);
	fd_install(fd, file);
	return fd;
}

void verbena_session_init(struct verbena_session *session)
{
	init_waitqueue_head(&session->readable);
	init_waitqueue_head(&session->room);
	mutex_init(&session->reset_lock);
	spin_lock_init(&session->lock);
	INIT_KFIFO(session->queue);
}
