/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef VERBENA_CLI_STATUS_H
#define VERBENA_CLI_STATUS_H

#include "cli/json.h"

struct engine_port;

/* In the engine: adds the port's identity and state to @object. */
void status_describe_port(struct engine_port *port, struct json_object *object);

/* In the command: the forms in which a status reply is printed. */
void status_print_text(struct json_object *status);
void status_print_prometheus(struct json_object *status);
void status_print_rates(struct json_object *status, struct json_object *earlier, double seconds);

#endif
