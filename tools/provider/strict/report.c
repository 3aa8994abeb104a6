// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Making reports. They go to the adapter, which says which are new, and those are printed. */
#include <rdma/verbena_report.h>
#include <stdarg.h>

#include "strict.h"

/* Each rule is reported once for a QP, so a QP has no more than this waiting. */
#define MAX_FETCHED		VERBENA_RULES

static int exchange(struct strict_context *strict, enum verbena_ib_strict_methods method,
		    const struct strict_qp *qp, const struct verbena_report *report,
		    struct verbena_report *answer)
{
	DECLARE_COMMAND_BUFFER(cmd, VERBENA_IB_OBJECT_STRICT, method, 3);

	if (qp)
		fill_attr_in_obj(cmd, VERBENA_IB_ATTR_REPORT_QP, qp->qp->ibv.qp.handle);
	if (report)
		fill_attr_in_ptr(cmd, VERBENA_IB_ATTR_REPORT_IN, report);
	fill_attr_out_ptr(cmd, VERBENA_IB_ATTR_REPORT_OUT, answer);
	return execute_ioctl(&strict->context->ibv.context, cmd);
}

static void name_request(struct verbena_report *report, const struct request_id *request)
{
	struct stack posted = stack_of(&request->site);

	report->flags |= VERBENA_REPORT_WR_ID;
	report->wr_id = htole64(request->wr_id);
	stack_describe(&posted, &report->posted);
}

/* Returns false if the report is suppressed. */
static bool submit(struct strict_context *strict, const struct strict_qp *qp,
		   struct verbena_report *report)
{
	struct verbena_report answer = {};

	/* If the device has gone, this is the only place where the report can still appear. */
	if (exchange(strict, VERBENA_IB_METHOD_REPORT, qp, report, &answer)) {
		report->owner.pid = htole32(strict->pid);
		snprintf(report->owner.name, sizeof(report->owner.name), "%s",
			 program_invocation_short_name);
	} else {
		report->owner = answer.owner;
	}
	if (!(answer.flags & (VERBENA_REPORT_REPEAT | VERBENA_REPORT_SUPPRESSED))) {
		flockfile(stderr);
		fputs("verbena: ", stderr);
		verbena_report_print(stderr, report);
		funlockfile(stderr);
	}
	return !(answer.flags & VERBENA_REPORT_SUPPRESSED);
}

static uintptr_t stack_hash(const struct stack *stack)
{
	uintptr_t hash = 0;

	for (int i = 0; stack && i < stack->depth; i++)
		hash = hash * 31 + (uintptr_t)stack->frames[i];
	return hash;
}

/* Reading debug information is slow, so it is done once for a rule and its places. */
static struct remembered *remember(struct strict_context *strict, const struct finding *finding,
				   bool *is_new)
{
	struct stack posted = finding->request ? stack_of(&finding->request->site) :
						 (struct stack){};
	struct remembered this = {
		.rule = finding->rule,
		.posted = stack_hash(&posted),
		.call = stack_hash(finding->call),
	};
	struct remembered *old = strict->remembered;

	for (; old < strict->remembered + MAX_REMEMBERED && old->rule; old++)
		if (old->rule == this.rule && old->posted == this.posted && old->call == this.call)
			return old;
	if (old == strict->remembered + MAX_REMEMBERED)
		old--;
	*old = this;
	*is_new = true;
	return old;
}

bool strict_report(struct strict_context *strict, const struct finding *finding,
		   const char *format, ...)
{
	struct verbena_report report = {
		.rule = finding->rule,
		.qpn = htole32(finding->qp ? finding->qp->qp->ibv.qp.qp_num :
					     VERBENA_REPORT_NO_QPN),
	};
	int saved_errno = errno;
	bool is_new = false;
	struct remembered *memory = remember(strict, finding, &is_new);
	va_list args;

	if (!is_new)
		return !memory->suppressed;
	va_start(args, format);
	vsnprintf(report.detail, sizeof(report.detail), format, args);
	va_end(args);
	if (finding->request)
		name_request(&report, finding->request);
	if (finding->call)
		stack_describe(finding->call, &report.call);
	memory->suppressed = !submit(strict, finding->qp, &report);
	errno = saved_errno;
	return !memory->suppressed;
}

static const struct request_id *find_request(struct strict_qp *qp,
					     const struct verbena_report *report)
{
	struct ibv_srq *srq = qp->qp->ibv.qp.srq;
	uint32_t index = le32toh(report->index);

	if (report->flags & VERBENA_REPORT_RECEIVE)
		return strict_receive_id(srq ? to_srq(srq)->strict : &qp->rq, index);
	if ((report->flags & VERBENA_REPORT_SEND) && strict_send_at(qp, index)->index == index)
		return &strict_send_at(qp, index)->id;
	return NULL;
}

void strict_fetch_reports(struct strict_qp *qp)
{
	struct verbena_report report = {};
	int saved_errno = errno;

	qp->reports = verbena_load(&qp->qp->sq.wq.ring.ctrl->reports);
	for (int i = 0; i < MAX_FETCHED; i++) {
		const struct request_id *request;

		if (exchange(qp->strict, VERBENA_IB_METHOD_FETCH_REPORT, qp, NULL, &report) ||
		    !report.serial || !report.rule || report.rule >= VERBENA_RULES)
			break;
		report.detail[sizeof(report.detail) - 1] = '\0';
		report.posted = (struct verbena_site){};
		report.call = (struct verbena_site){};
		request = find_request(qp, &report);
		if (request)
			name_request(&report, request);
		submit(qp->strict, qp, &report);
	}
	errno = saved_errno;
}
