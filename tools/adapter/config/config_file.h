/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef VERBENA_CONFIG_CONFIG_FILE_H
#define VERBENA_CONFIG_CONFIG_FILE_H

#include "config/text.h"

/* Calls @apply for each "KEY VALUE" line. An error names the file and the line. */
int config_file_read(const char *path, setting_fn *apply, void *data, struct error *err);

#endif
