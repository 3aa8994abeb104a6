#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The benchmark inside two guests: rows.sh SAMPLES JOB...
#
# node0 serves and node1 measures; a node that is alone does both.
# Each sample is a line "result ROW VALUE", in microseconds,
# GB/s or operations a second. A job that fails says so, and the others still run.
# shellcheck disable=SC2016
. tools/testing/lib/local.sh
. tools/testing/lib/scsi.sh
. tools/testing/lib/cm.sh

samples=$1
programs=$PWD/build/bench
server=$(address node0)
log=/tmp/bench.log
export PAIR_TIMEOUT=60

# The lab's meter would cost the peers a probe for each packet.
[ ! -e /sys/module/lab_meter ] || rmmod lab_meter

# The peers are much slower, and get fewer iterations so that they take no longer.
by_speed() {
	case $LAB_DEVICE/$2 in
	local/[0-9]*) echo $((8 * $2)) ;;
	verbena/* | local/*) echo "$1" ;;
	*) echo "$2" ;;
	esac
}

if [ "$NODES" = 1 ]; then
	pair() {
		both "$1 >/dev/null" "$2"
	}

	on() {
		"${@:2}"
	}
fi
[ -z "${MTU-}" ] || ip link set "$RDMA_NETDEV" mtu "$MTU"

repeat() {
	local i

	for ((i = 0; i < samples; i++)); do
		"$@" || return
	done
}

# report AWK-PROGRAM: turn the client's output into results, with result(ROW, VALUE).
report() {
	[ "$NODE" != $((NODES - 1)) ] ||
		awk -v job="$job" "function result(row, value) { print \"result\", row, value } $1" $log
}

run_perftest() {
	if is_iwarp || [ -n "${USE_CM-}" ]; then
		perftest "$@" -R
	else
		perftest "$@" -x "$RDMA_GID_INDEX"
	fi >$log
}

# A peer's own work runs in the guest too, and is quicker if the poller always gives way to it.
latency() {
	# shellcheck disable=SC2046
	run_perftest $(by_speed "" "chrt --idle 0") "$@" -n "$(by_speed 20000 500)" &&
		report '/^ *[0-9]+ +[0-9]+ / { result(job, $5); result(job "-p99", $8) }'
}

rate() {
	run_perftest "$@" -n "$(by_speed 1500000 6400)" -N &&
		report '/^ *[0-9]+ +[0-9]+ / { result(job, $5 * 1e6) }'
}

# bandwidth PROGRAM SIZE [OPTION...]
bandwidth() {
	local bytes=$((24 << 30))

	[ -z "${SLOW_LINK-}" ] || bytes=$((512 << 20))
	run_perftest "$1" -s "$2" -n $(($(by_speed $bytes $((16 << 20))) / $2)) -N "${@:3}" &&
		report '/^ *[0-9]+ +[0-9]+ / { result(job, $4 * 1048576 / 1e9) }'
}

# fio_reads FILE: three loads, each for a second after a moment to warm up.
fio_reads() {
	local load name size depth

	for load in "4k-1 4k 1" "4k-32 4k 32" "128k 128k 8"; do
		read -r name size depth <<<"$load"
		fio --name=read --filename="$1" --size=32M --rw=randread --bs="$size" --direct=1 \
			--ioengine=libaio --iodepth="$depth" --time_based --runtime=1 --ramp_time=100ms \
			--thread --clocksource=clock_gettime --gtod_reduce=1 --disk_util=0 --minimal >$log || return
		awk -F';' -v row="$job-$name" '/^3;/ { print "result", row, row ~ /128k/ ? $7 * 1024 / 1e9 : $8 }' $log
	done
}

fill_ram_disk() {
	ram_disk && dd if=/dev/zero of=/dev/ram0 bs=1M count=32 conv=fsync status=none
}

# A disk with one queue, as in a guest with one CPU, has an I/O scheduler by default.
nvme_reads() {
	repeat fio_reads "$NVME_DISK" && echo none | tee /sys/block/nvme*/queue/scheduler &&
		job=nvme-unscheduled repeat fio_reads "$NVME_DISK"
}

job_nvme() {
	on 0 fill_ram_disk && on 0 nvmeof_export && on 1 nvmeof_connect && on 1 nvme_reads &&
		on 1 nvmeof_disconnect && on 0 nvmeof_unexport
}

# Host and target in one guest, with no device between them: what is left is the guest's own cost.
loop_reads() {
	local port=$NVMET/ports/99

	fill_ram_disk && nvmeof_export && modprobe nvme-loop && mkdir $port &&
		echo loop >$port/addr_trtype && ln -s $NVMET/subsystems/$NVME_NQN $port/subsystems/ &&
		nvme connect -t loop -n $NVME_NQN && retry 30 nvmeof_find_disk &&
		repeat fio_reads "$NVME_DISK" && nvmeof_disconnect && nvmeof_unexport
}

job_iser() {
	on 0 fill_ram_disk && on 0 iser_export && on 1 iser_login && on 1 retry 30 scsi_find_disk &&
		on 1 eval 'repeat fio_reads "$SCSI_DISK"' &&
		on 1 iser_logout && on 0 lio_remove iscsi
}

serve_nfs() {
	mount -t tmpfs nfs /tmp/nfs && dd if=/dev/zero of=/tmp/nfs/file bs=1M count=32 status=none &&
		"$RECIPES/nfs-server.sh" /tmp/nfs
}

job_nfs() {
	mkdir -p /tmp/nfs
	on 0 serve_nfs && on 1 "$RECIPES/nfs-client.sh" node0 /tmp/nfs &&
		on 1 repeat fio_reads /tmp/nfs/file && on 1 umount /tmp/nfs
}

tcp() {
	pair "iperf3 -s -1" "iperf3 -c node0 -t 1 -f k" >$log &&
		report '/receiver/ { result(job, $7 * 1e3 / 8 / 1e9) }'
}

kernel_sample() {
	local rounds

	rounds=rounds=$(by_speed 1000 50)
	with_log pair "modprobe verbena_pingpong listen=0.0.0.0 $rounds" \
		"modprobe verbena_pingpong connect=$server $rounds" >$log && rmmod verbena_pingpong &&
		report '/ns one way/ { result("kernel-send-lat", $(NF - 3) / 1e3) }
			/WRITE [0-9]+ bytes/ { result("kernel-write-64k", $(NF - 1) / 1e3) }
			/READ [0-9]+ bytes/ { result("kernel-read-64k", $(NF - 1) / 1e3) }'
}

connect() {
	pair "cmtime -c 200 -b $server" "cmtime -c 200 -s $server" >$log &&
		report '/^full connect/ && !seen++ { result(job, $3) }'
}

# A program's defaults make a run of a few milliseconds, which is what a user tries first.
short_pingpong() {
	pair "ibv_rc_pingpong -g $RDMA_GID_INDEX" "ibv_rc_pingpong -g $RDMA_GID_INDEX node0" >$log &&
		report '/usec\/iter/ { print $(NF - 1) }'
}

short_read_lat() {
	run_perftest ib_read_lat && report '/^ *[0-9]+ +[0-9]+ / { print $5 }'
}

ten_short_runs() {
	samples=10 repeat "$1" >$log.runs && sort -g $log.runs >$log &&
		report 'NR == 5 { fifth = $1 } NR == 6 { result(job, (fifth + $1) / 2) }
			NR == 10 { result(job "-worst", $1) }'
}

# The host reads the adapter's CPU time at each of the two lines.
idle() {
	local pids

	pids=$(lab-ctl status --json | jq -r '"\(.keeper_pid) \(.engine_pid)"') && sleep 0.2 &&
		echo "idle-begins $pids" && sleep 1.5 && echo "idle-ends $pids"
}

run_job() {
	local own="$programs/verbs-bench $job $samples"

	# shellcheck disable=SC2086
	case $job in
	short-*) ten_short_runs "${job//-/_}" ;;
	send-lat | read-lat) repeat latency "ib_${job%-*}_lat" -s 64 ;;
	atomic-lat) repeat latency ib_atomic_lat ;;
	write-lat) repeat latency ib_write_lat -s 64 ;;
	event-lat) repeat latency ib_send_lat -s 64 -e ;;
	ud-lat) repeat latency ib_send_lat -s 64 -c UD ;;
	uc-lat) repeat latency ib_send_lat -s 64 -c UC ;;
	srq-lat) repeat latency ib_send_lat -s 64 --use-srq ;;
	xrc-lat) repeat latency ib_send_lat -s 64 -c XRC ;;
	write-rate) repeat rate ib_write_bw -s 64 ;;
	write-rate-72) repeat rate ib_write_bw -s 72 ;;
	write-wr-*) pair "$own" "$own $server" ;;
	*-64k) repeat bandwidth "ib_${job%-*}_bw" 65536 ;;
	*-1m) repeat bandwidth "ib_${job%-*}_bw" 1048576 ;;
	write-*) pair "$own" "$own $server" ;;
	register-*) on 1 $own ;;
	nvme | iser | nfs) "job_$job" ;;
	loop) on 1 loop_reads ;;
	tcp | connect) repeat "$job" ;;
	kernel) repeat kernel_sample ;;
	mpi) on 0 timeout 90 "$RECIPES/mpi.sh" node0,node1 "$programs/mpi-bench" "$samples" ;;
	idle) on 1 repeat idle ;;
	*) false ;;
	esac
}

for job in "${@:2}"; do
	: >$log
	if ! run_job; then
		tail -n 15 $log
		echo "failed $job"
	fi
	lab-sync
done
