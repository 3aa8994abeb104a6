/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The engine's answers to "verbena status". */
#ifndef VERBENA_ENGINE_STATUS_H
#define VERBENA_ENGINE_STATUS_H

#include "base/json.h"

struct device;
struct engine;
struct engine_port;

/* Adds the port's identity and state to @object. */
void status_describe_port(struct engine_port *port, struct json_object *object);
/* Adds the seed and the reports to @port, if the device is strict. */
void status_describe_strict(const struct device *dev, struct json_object *port);
/* Keeps a link's reports for "verbena reports", when the link is about to go. */
void status_keep_reports(struct engine *engine, const struct device *dev);

#endif
