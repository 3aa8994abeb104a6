#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# QEMU takes what `verbena attach-args` prints, and each guest that cannot work is told why.
# lab: --no-link --memory 512M --qemu-arg=-readconfig --qemu-arg=/verbena/tools/testing/lab/unshared.cfg --qemu-arg=-machine --qemu-arg=memory-backend=unshared{node}

# shellcheck source=tools/testing/lib/host.sh
. tools/testing/lib/host.sh

# qemu MACHINE ARGUMENT...: start a machine with what attach-args prints, list its devices, and
# try to migrate it.
qemu() {
	local arguments

	arguments=$(verbena attach-args --qemu qemu-system-x86_64 --memory 256M "${@:2}") &&
		printf 'info qtree\nmigrate file:/dev/null\nquit\n' |
		eval qemu-system-x86_64 -M "$1" -S -nodefaults -display none -monitor stdio "$arguments"
}

# attaches COUNT MACHINE ARGUMENT...
attaches() {
	[ "$(qemu "${@:2}" | grep -c 'pci id 1af4:10f0')" = "$1" ]
}

add_ports() {
	verbena port add "$VERBENA_LAB/it's \"odd\",,\$HOME.sock,name=a" &&
		verbena port add "$VERBENA_LAB/b.sock" && verbena port add "$VERBENA_LAB/x.sock,irq=msix"
}

port_in_use() {
	prints 'closed|EOF|Broken pipe|Input/output' qemu q35 node0 &&
		fails prints Assertion qemu q35 node0 &&
		grep 'port node0: refused a second client' "$VERBENA_LAB/adapter0.log"
}

# explained NODE: the driver fails to start, and says how to share the RAM.
explained() {
	guest "$1" modprobe verbena && guest "$1" eval 'dmesg | grep verbena | prints share=on cat'
}

check "ports are added" add_ports
check "QEMU attaches an oddly named socket" attaches 1 q35 a
check "and two ports, in slots" attaches 2 q35 --hotplug a b
check "and on two NUMA nodes" attaches 2 q35 --numa 1,0 --hotplug a b
check "the node is the one that was asked for" prints 'numa_node = 2 ' qemu q35 --numa 2 x
check "each port needs a node" exits 2 'one node for each port' verbena attach-args --numa 0 a b
check "QEMU attaches an MSI-X port to a machine without PCI Express" attaches 1 pc x
for machine in 'q35 a' 'q35 --hotplug a b' 'pc x'; do
	# shellcheck disable=SC2086
	check "$machine cannot be migrated" prints 'Error: Migration is disabled' qemu $machine
done
check "a second QEMU is refused a port" port_in_use
check "the guest is told of RAM that has no file" explained 0
check "and so is the host" prints 'guest RAM is not shared.*share=on' verbena status node0
check "the guest is told of a file that is not shared" explained 1
check "the host too" prints 'guest RAM is not shared.*share=on' verbena status node1
