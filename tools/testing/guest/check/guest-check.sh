#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# verbena-check names each thing that is taken away from a working guest.
# lab: --nodes 1
# boot: own
# allow-log: ^verbena-check cannot use the device: its libibverbs found no provider
. tools/testing/lib/guest.sh

driver_file=/etc/libibverbs.d/verbena.driver
library=$(cut -d' ' -f2 $driver_file)
function=$(readlink -f "/sys/class/infiniband/$RDMA_DEV/device")

# names FINDING [WRAPPER...]: verbena-check fails, and says this.
names() {
	fails "${@:2}" verbena-check && prints "^MISSING +$1" "${@:2}" verbena-check
}

# names_when_moved FILE NEW FINDING
names_when_moved() {
	local status=0

	mv "$1" "$2" && names "$3" || status=$?
	mv "$2" "$1" && return $status
}

# Be a guest with an installed provider: one library, found through libibverbs.d alone.
unset RDMAV_DRIVERS
provider=$library-rdmav34.so
find "${library%/*}" -name 'libverbena-*' ! -path "$provider" -delete

as_nobody=(setpriv --reuid 65534 --clear-groups --regid 65534)

check "all is well at first" verbena-check
check "the provider" names_when_moved $driver_file /tmp/moved "provider +there is no"
check "its library" names_when_moved "$provider" /tmp/moved "provider +its library"
check "its version" names_when_moved "$provider" "${provider%v*}v1.so" \
	"provider +libverbena-rdmav1.so is for another libibverbs"
check "libibverbs" names_when_moved "$(realpath /usr/lib/*/libibverbs.so.1)" /tmp/moved \
	"provider +libibverbs.so.1: .*; install libibverbs1"
check "locked memory" names "locked memory +only 64 KiB" prlimit --memlock=65536 "${as_nobody[@]}"
lab-ctl port down node0
check "a link that the host took down" retry 60 names "link +down at the adapter"
lab-ctl port up node0
ip address flush dev "$RDMA_NETDEV"
check "the address" names "address +none"
ip link set "$RDMA_NETDEV" down
check "the link" names "link +down; run .ip link set $RDMA_NETDEV up"
echo "${function##*/}" >/sys/bus/pci/drivers/verbena/unbind
check "an unbound device" names "module +verbena is loaded but"
rmmod verbena
check "an unloaded module" names "module +not loaded"
check "a module that was not built" names_when_moved "$(modinfo -n verbena)" /tmp/moved \
	"module +not built for this kernel"
echo 1 >"$function/remove"
check "the device" names "device +no PCI device 1af4:10f0"
