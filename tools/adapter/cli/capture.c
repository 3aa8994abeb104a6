// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * "verbena capture". This process writes the file, so a slow or full disk stops
 * only it, and the engine needs no access to the file system.
 */
#include <errno.h>
#include <pcap/pcap.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "fabric/frame_queue.h"
#include "fabric/inspect/capture.h"

#define READ_SIZE	(1U << 20)

struct recording {
	const char *port;
	const char *path;
	u32 snap_length;
	u64 limit;
	pcap_dumper_t *file;
	u64 packets;
	u64 missed;
	bool complete;
};

static int stream_fd = -1;

/* The engine answers with what it still holds, and then closes its end. */
static void ask_to_stop(int number)
{
	int saved_errno = errno;

	shutdown(stream_fd, SHUT_WR);
	errno = saved_errno;
}

static void stop_on_signals(void)
{
	/* A second signal ends a process that is stuck on its output. */
	struct sigaction action = {
		.sa_handler = ask_to_stop,
		.sa_flags = SA_RESTART | SA_RESETHAND,
	};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGHUP, &action, NULL);
}

/* Returns the port's link type. */
static int start(const struct recording *recording)
{
	struct json_object *request = cli_request("capture"), *reply;
	int ends[2], link_type;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		cli_die("cannot make a socket: %m");
	cli_set_port(request, recording->port);
	json_set_u64(request, "snap_length", recording->snap_length);
	reply = cli_call(request, ends[1]);
	close(ends[1]);
	stream_fd = ends[0];
	link_type = json_get_u64(reply, "link_type");
	json_object_put(reply);
	return link_type;
}

static void write_record(struct recording *recording, const u8 *bytes, size_t length)
{
	struct capture_record record;
	struct pcap_pkthdr header;

	if (length < sizeof(record))
		cli_die("the adapter sent a malformed record");
	memcpy(&record, bytes, sizeof(record));
	recording->missed = record.missed;
	if (record.length) {
		header = (struct pcap_pkthdr){
			/* In a file of nanosecond precision, that is what tv_usec holds. */
			.ts = { record.time / NSEC_PER_SEC, record.time % NSEC_PER_SEC },
			.caplen = length - sizeof(record),
			.len = record.length,
		};
		pcap_dump((u_char *)recording->file, &header, bytes + sizeof(record));
		recording->packets++;
	}
	recording->complete = !record.length || recording->packets == recording->limit;
}

static void flush_file(const struct recording *recording)
{
	if (pcap_dump_flush(recording->file) || ferror(pcap_dump_file(recording->file)))
		cli_die("cannot write %s: %m", recording->path);
}

static void record_stream(struct recording *recording)
{
	struct frame_queue queue;
	const u8 *bytes;
	size_t length;

	if (!frame_queue_init(&queue, READ_SIZE))
		cli_die("out of memory");
	while (!recording->complete && frame_queue_receive(&queue, stream_fd) > 0) {
		while (!recording->complete && (bytes = frame_queue_peek(&queue, &length))) {
			write_record(recording, bytes, length);
			frame_queue_pop(&queue, length);
		}
		flush_file(recording);
	}
	frame_queue_destroy(&queue);
}

static void parse_arguments(struct recording *recording, int argc, char **argv)
{
	static const struct option options[] = {
		{ "write", required_argument, NULL, 'w' },
		{ "count", required_argument, NULL, 'c' },
		{ "snap-length", required_argument, NULL, 's' },
		{}
	};
	int option;

	while ((option = cli_getopt(argc, argv, "w:c:s:", options)) != -1) {
		if (option == 'w')
			recording->path = optarg;
		else if (option == 'c')
			recording->limit = cli_number("--count", optarg, 1, UINT64_MAX);
		else	/* 0 means all, as it does to tcpdump */
			recording->snap_length = cli_number("--snap-length", optarg, 0,
							    CAPTURE_MAX_LENGTH);
	}
	if (argc - optind != 1 || !recording->path)
		cli_usage_error("expected one port, and -w with a file or -");
	if (!strcmp(recording->path, "-") && cli.json)
		cli_usage_error("--json needs standard output, so give -w a file");
	if (!strcmp(recording->path, "-") && isatty(STDOUT_FILENO))
		cli_usage_error("a capture is binary: pipe it to \"tshark -r -\", or give -w a file");
	recording->port = argv[optind];
	recording->snap_length = recording->snap_length ?: CAPTURE_MAX_LENGTH;
}

static void report(const struct recording *recording)
{
	struct json_object *summary;

	if (!cli.json) {
		fprintf(stderr, "%llu packets captured, %llu missed\n", recording->packets,
			recording->missed);
		return;
	}
	summary = json_object_new_object();
	json_set_u64(summary, "packets", recording->packets);
	json_set_u64(summary, "missed", recording->missed);
	cli_print_json(summary);
	json_object_put(summary);
}

static int run_capture(int argc, char **argv)
{
	struct recording recording = {};
	pcap_t *pcap;

	parse_arguments(&recording, argc, argv);
	pcap = pcap_open_dead_with_tstamp_precision(start(&recording), recording.snap_length,
						    PCAP_TSTAMP_PRECISION_NANO);
	if (!pcap)
		cli_die("out of memory");
	/* The packets are the contents of guests' memory. */
	umask(0077);
	recording.file = pcap_dump_open(pcap, recording.path);
	if (!recording.file)
		cli_die("cannot write %s", pcap_geterr(pcap));
	stop_on_signals();
	flush_file(&recording);

	record_stream(&recording);
	if (pcap_dump_file(recording.file) != stdout)
		pcap_dump_close(recording.file);
	pcap_close(pcap);
	report(&recording);
	if (!recording.complete)
		cli_die("the capture ended early: the port was removed, or the adapter stopped or restarted");
	return EXIT_SUCCESS;
}

const struct command capture_command = {
	.name = "capture",
	.summary = "Record a port's packets for Wireshark",
	.usage = "Usage: verbena capture PORT -w FILE [OPTION...]\n\n"
		 "Writes what the port sends and receives as a pcap file, until interrupted. Traffic\n"
		 "never waits for the file: what cannot be kept is counted as missed.\n\n"
		 "  -w, --write FILE    where to write, or - for standard output\n"
		 "  -c, --count N       stop after N packets\n"
		 "  -s, --snap-length N keep only the first N bytes of each\n",
	.flags = CLI_CONTROL | CLI_JSON,
	.run = run_capture,
};
