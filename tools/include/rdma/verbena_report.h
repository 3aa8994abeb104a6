/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Strict mode's reports in words. The provider and the adapter both print them. */
#ifndef RDMA_VERBENA_REPORT_H
#define RDMA_VERBENA_REPORT_H

#include <endian.h>
#include <stdio.h>
#include <rdma/verbena_hw_strict.h>

struct verbena_rule_text {
	const char *name;
	const char *summary;
	const char *on_a_card;
};

/* @rule is above VERBENA_RULE_NONE and below VERBENA_RULES. */
static inline const struct verbena_rule_text *verbena_rule_text(enum verbena_rule rule)
{
	static const struct verbena_rule_text texts[VERBENA_RULES] = {
		[VERBENA_RULE_SEND_BUFFER_CHANGED] = {
			"send-buffer-changed",
			"a send buffer changed before the device had read it",
			"The peer may get the old bytes, the new ones or a mixture.",
		},
		[VERBENA_RULE_UNFENCED_READ] = {
			"unfenced-read",
			"a request reads what an earlier READ or atomic has yet to write",
			"The request may overtake the READ, and send what the buffer held before.",
		},
		[VERBENA_RULE_OVERLAPPING_RECEIVES] = {
			"overlapping-receives",
			"two posted receives overlap",
			"The second message may overwrite the first before the program has read it.",
		},
		[VERBENA_RULE_MR_IN_USE] = {
			"mr-in-use",
			"an MR was deregistered with work in flight",
			"The request may succeed, or fail with a protection error and stop the QP.",
		},
		[VERBENA_RULE_STALE_MR] = {
			"stale-mr",
			"a request uses an MR whose pages have been unmapped or replaced",
			"The request succeeds, on old pages that the program can no longer see.",
		},
		[VERBENA_RULE_BUFFER_FREED] = {
			"buffer-freed",
			"a buffer was freed with work in flight",
			"The card may send or overwrite whatever is allocated there next.",
		},
		[VERBENA_RULE_NOTHING_SIGNALED] = {
			"nothing-signaled",
			"a send queue is full, and none of its requests is signalled",
			"Only a completion frees entries, so every later post fails with ENOMEM.",
		},
		[VERBENA_RULE_CQ_TOO_SMALL] = {
			"cq-too-small",
			"more completions are outstanding than the CQ was asked to hold",
			"Unless the card rounded the size up, the CQ overruns and its QPs fail.",
		},
		[VERBENA_RULE_UNACKED_EVENTS] = {
			"unacked-events",
			"a destroy waits for events that were never acknowledged",
			"The destroy never returns.",
		},
		[VERBENA_RULE_LOST_WAKEUP] = {
			"lost-wakeup",
			"a thread sleeps on a channel while its CQ holds work that will raise no event",
			"The thread may sleep until another completion comes, or for ever.",
		},
		[VERBENA_RULE_MTU_MISMATCH] = {
			"mtu-mismatch",
			"two connected QPs have different path MTUs",
			"Short messages pass. The first one longer than the smaller MTU fails.",
		},
		[VERBENA_RULE_PSN_MISMATCH] = {
			"psn-mismatch",
			"a QP's sq_psn is not its peer's rq_psn",
			"Requests run out of retries, or are taken for duplicates and never executed.",
		},
		[VERBENA_RULE_READ_DEPTH_MISMATCH] = {
			"read-depth-mismatch",
			"a QP's max_rd_atomic is above its peer's max_dest_rd_atomic",
			"Under load the peer refuses a READ as an invalid request, and both QPs fail.",
		},
		[VERBENA_RULE_QP_NOT_READY] = {
			"qp-not-ready",
			"a request was sent to a QP that is not yet in RTR",
			"The packet is dropped. RC waits for a timeout and uses a retry; UC loses it.",
		},
		[VERBENA_RULE_NO_RECEIVE] = {
			"no-receive",
			"a request has waited seconds for the peer to post a receive",
			"The QP stalls with no error. On iWARP the connection would have ended.",
		},
	};

	return &texts[rule];
}

static inline void verbena_site_print(FILE *out, const char *label, const struct verbena_site *site)
{
	if (!site->file[0])
		return;
	fprintf(out, "  %-11s%s", label, site->file);
	if (site->line)
		fprintf(out, ":%u", le32toh(site->line));
	if (site->function[0])
		fprintf(out, ", in %s()", site->function);
	fputc('\n', out);
}

static inline void verbena_report_print(FILE *out, const struct verbena_report *report)
{
	const struct verbena_rule_text *text = verbena_rule_text(report->rule);

	fprintf(out, "%s: %s\n", text->name, text->summary);
	if (report->owner.pid)
		fprintf(out, "  process    %s (%u)\n", report->owner.name,
			le32toh(report->owner.pid));
	else
		fprintf(out, "  process    kernel %s\n", report->owner.name);
	if (le32toh(report->qpn) != VERBENA_REPORT_NO_QPN) {
		fprintf(out, "  QP         %u", le32toh(report->qpn));
		if (report->flags & VERBENA_REPORT_WR_ID)
			fprintf(out, ", wr_id %1$llu (0x%1$llx)",
				(unsigned long long)le64toh(report->wr_id));
		fputc('\n', out);
	}
	verbena_site_print(out, "posted at", &report->posted);
	verbena_site_print(out, "call at", &report->call);
	fprintf(out, "  detail     %s\n  on a card  %s\n", report->detail, text->on_a_card);
}

#endif /* RDMA_VERBENA_REPORT_H */
