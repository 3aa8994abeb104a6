// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "fabric/ethernet/addresses.h"
#include "fabric/ethernet/steering.h"
#include "fabric/inspect/capture.h"

/* It names its QPs by number, so they may go at any time. */
struct rule {
	struct list node;
	u32 id;
	struct verbena_cmd_flow spec;
};

/* The QPs that have had a copy of one frame. */
struct copies {
	unsigned int count;
	u32 qpns[VERBENA_MAX_FLOW_COPIES];
};

static struct qp *steered_qp(const struct device *dev, __le32 qpn)
{
	struct qp *qp = qp_find(dev, le32toh(qpn));

	return qp && qp->type == VERBENA_QP_RAW && (qp->flags & VERBENA_QP_STEERED) ? qp : NULL;
}

static u32 rank(const struct rule *rule)
{
	return (u32)rule->spec.type << 16 | le16toh(rule->spec.priority);
}

/* Sniffers are first in the list. */
static void rules_changed(struct fabric_port *port)
{
	const struct rule *first = list_first(&port->ethernet->steering.rules, struct rule, node);

	capture_set_sniffed(port, first && first->spec.type == VERBENA_FLOW_SNIFFER);
}

enum verbena_cmd_status steering_create_cmd(struct fabric_port *port, struct verbena_cmd *cmd)
{
	const struct verbena_cmd_flow *spec = (void *)cmd->body;
	struct steering *steering = &port->ethernet->steering;
	struct device *dev = &port->port.dev;
	struct rule *rule = NULL, *later;

	if (spec->type >= VERBENA_FLOW_TYPES || spec->to.log_size > VERBENA_RSS_MAX_LOG_SIZE)
		return VERBENA_CMD_INVALID;
	for (u32 i = 0; i < BIT(spec->to.log_size); i++)
		if (!steered_qp(dev, spec->to.qpns[i]))
			return VERBENA_CMD_INVALID;
	if (steering->num_rules < VERBENA_MAX_FLOWS)
		rule = device_alloc(dev, sizeof(*rule));
	if (!rule)
		return VERBENA_CMD_NO_RESOURCES;

	rule->spec = *spec;
	rule->id = ++steering->last_id;
	list_for_each_entry(later, &steering->rules, node)
		if (rank(later) > rank(rule))
			break;
	list_add_tail(&rule->node, later ? &later->node : &steering->rules);
	steering->num_rules++;
	rules_changed(port);
	cmd->id = htole32(rule->id);
	return VERBENA_CMD_OK;
}

static void rule_destroy(struct fabric_port *port, struct rule *rule)
{
	list_del(&rule->node);
	port->ethernet->steering.num_rules--;
	device_free(&port->port.dev, rule, sizeof(*rule));
	rules_changed(port);
}

enum verbena_cmd_status steering_destroy_cmd(struct fabric_port *port, struct verbena_cmd *cmd)
{
	struct rule *rule;

	list_for_each_entry(rule, &port->ethernet->steering.rules, node) {
		if (rule->id == le32toh(cmd->id)) {
			rule_destroy(port, rule);
			return VERBENA_CMD_OK;
		}
	}
	return VERBENA_CMD_NO_OBJECT;
}

void steering_reset(struct fabric_port *port)
{
	struct rule *rule, *next;

	list_for_each_entry_safe(rule, next, &port->ethernet->steering.rules, node)
		rule_destroy(port, rule);
}

static bool matches(const struct rule *rule, const struct verbena_flow_fields *fields)
{
	const u8 *value = (const u8 *)&rule->spec.value, *mask = (const u8 *)&rule->spec.mask;
	u8 difference = 0;

	for (size_t i = 0; i < sizeof(*fields); i++)
		difference |= (((const u8 *)fields)[i] ^ value[i]) & mask[i];
	return !difference;
}

/* Each QP gets one copy, however many of its rules match. */
static void deliver(struct fabric_port *port, const struct rule *rule,
		    const struct verbena_flow_fields *fields, const struct steered_frame *frame,
		    struct copies *copies)
{
	const struct verbena_rss *to = &rule->spec.to;
	u32 entry = to->log_size ? rss_hash(to, fields) % BIT(to->log_size) : 0;
	struct qp *qp = steered_qp(&port->port.dev, to->qpns[entry]);

	/* As on mlx5, a process hears what other processes send, but not itself. */
	if (!qp || (frame->sender && frame->sender->context == qp->context))
		return;
	for (unsigned int i = 0; i < copies->count; i++)
		if (copies->qpns[i] == qp_number(qp))
			return;
	copies->qpns[copies->count++] = qp_number(qp);
	qp_receive_frame(qp, frame->bytes, frame->length, frame->csum_ok);
}

/* Applies the rules whose types are from @first to @last. Returns whether one trapped @frame. */
static bool apply_rules(struct fabric_port *port, const struct steered_frame *frame,
			enum verbena_flow_type first, enum verbena_flow_type last)
{
	struct verbena_flow_fields fields;
	const struct rule *rule, *trap = NULL;
	unsigned int matched = 0;
	struct copies copies;

	copies.count = 0;
	frame_classify(frame->bytes, frame->length, &fields);
	list_for_each_entry(rule, &port->ethernet->steering.rules, node) {
		if (rule->spec.type > last || (trap && rank(rule) > rank(trap)))
			break;
		if (rule->spec.type < first || !matches(rule, &fields))
			continue;
		/* The guest writes the rules, so the work that they cause needs a bound. */
		if (matched++ < VERBENA_MAX_FLOW_COPIES)
			deliver(port, rule, &fields, frame, &copies);
		if (rule->spec.type == VERBENA_FLOW_NORMAL)
			trap = rule->spec.flags & VERBENA_FLOW_DONT_TRAP ? trap : rule;
	}
	return trap;
}

bool steering_receive(struct fabric_port *port, const struct steered_frame *frame)
{
	return port->ethernet->steering.num_rules &&
	       apply_rules(port, frame, VERBENA_FLOW_NORMAL,
			   frame->sender ? VERBENA_FLOW_NORMAL : VERBENA_FLOW_DEFAULT);
}

void steering_sniff(struct fabric_port *port, const u8 *frame, size_t length)
{
	apply_rules(port, &(struct steered_frame){ .bytes = frame, .length = length },
		    VERBENA_FLOW_SNIFFER, VERBENA_FLOW_SNIFFER);
}
