#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The examples of "Test your error paths". Run it with: scripts/lab run -- FILE
set -eu
recipes=${0%/*}

if [ "$NODE" = 0 ]; then
	modprobe brd rd_nr=1 rd_size=65536
	"$recipes/nvmeof-target.sh" /dev/ram0 192.168.77.1
fi
lab-sync
[ "$NODE" = 1 ] || exit 0

connect() {
	"$recipes/nvmeof-host.sh" 192.168.77.1 --reconnect-delay=1
}

write_and_verify() {
	head -c 1M /dev/urandom >/tmp/data
	dd if=/tmp/data of=/dev/nvme0n1 bs=256k oflag=direct conv=nocreat status=none &&
		dd if=/dev/nvme0n1 bs=256k count=4 iflag=direct status=none | cmp - /tmp/data
}

# [reject]
lab-ctl fault add node1 reject --reason 28 --private-data 00000600 --count 1
connect && exit 1
dmesg | grep 'status 28 (consumer defined) nvme status 6 (resource not found)'
# [end]

# [command]
lab-ctl fault add node1 command --op create-qp --nth 2 --errno ENOMEM
connect && exit 1
[ -z "$(rdma resource show cm_id)" ]
# [end]

connect
for _ in {1..300}; do [ -b /dev/nvme0n1 ] || sleep 0.1; done

# [network]
lab-ctl fault add node1 drop --rate 1% --seed 1 --direction both
lab-ctl fault add node1 duplicate --every 20
lab-ctl fault add node1 reorder --every 30
write_and_verify
lab-ctl fault list
lab-ctl fault del --all
# [end]

# [corrupt]
rule=$(lab-ctl fault add node1 corrupt --undetected --op read-response --nth 100)
write_and_verify && exit 1
lab-ctl fault del "$rule"
# [end]

# [error]
lab-ctl fault add node1 error --op send --nth 3 --status retry-exc-err
write_and_verify
dmesg | grep 'transport retry counter exceeded'
# [end]

# [fatal]
lab-ctl fault add node1 fatal --op read-response --nth 100
write_and_verify
lab-ctl fault list --json | jq -e '.faults[-1].strikes == 1'
# [end]

lab-ctl fault del --all
nvme disconnect-all
