/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef VERBENA_CLI_STATUS_H
#define VERBENA_CLI_STATUS_H

#include "base/json.h"

/* The forms in which a status reply is printed. */
void status_print_text(struct json_object *status);
void status_print_prometheus(struct json_object *status);
void status_print_rates(struct json_object *status, struct json_object *earlier, double seconds);
/* Prints a port's seed and reports, if it is strict. */
void status_print_reports(struct json_object *port);

#endif
