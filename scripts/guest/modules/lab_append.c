// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Lets several guests append to one file in a shared directory without overwriting one another.
 *
 * Only the host knows where such a file ends, so the host must open it with O_APPEND. On a mount
 * that allows shared mappings, 9p drops that flag from a file that is opened for writing alone, but
 * keeps it on one that is opened for reading too. So this asks the host for both. The program's own
 * descriptor stays write-only.
 */
#include <linux/fcntl.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <net/9p/9p.h>

/* Opening an existing file: the return value is the flags that the host will be given. */
static int on_flags_converted(struct kretprobe_instance *call, struct pt_regs *regs)
{
	unsigned long flags = regs_return_value(regs);

	if ((flags & P9_DOTL_APPEND) && (flags & P9_DOTL_WRONLY))
		regs_set_return_value(regs, (flags & ~P9_DOTL_WRONLY) | P9_DOTL_RDWR);
	return 0;
}

/* Creating a file has that conversion inlined. Its flags are the fourth argument, in RCX. */
static int on_create(struct kprobe *probe, struct pt_regs *regs)
{
	if ((regs->cx & O_APPEND) && (regs->cx & O_ACCMODE) == O_WRONLY)
		regs->cx = (regs->cx & ~O_ACCMODE) | O_RDWR;
	return 0;
}

static struct kretprobe open_probe = {
	.kp.symbol_name = "v9fs_open_to_dotl_flags",
	.handler = on_flags_converted,
};

static struct kprobe create_probe = {
	.symbol_name = "v9fs_vfs_atomic_open_dotl",
	.pre_handler = on_create,
};

static int __init append_init(void)
{
	int err = register_kprobe(&create_probe);

	if (err)
		return err;
	err = register_kretprobe(&open_probe);
	if (err)
		unregister_kprobe(&create_probe);
	return err;
}
module_init(append_init);

MODULE_DESCRIPTION("Make appends to a lab's shared directories atomic");
MODULE_LICENSE("Dual BSD/GPL");
