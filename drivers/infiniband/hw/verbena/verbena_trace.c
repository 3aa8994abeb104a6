// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "verbena.h"

#define CREATE_TRACE_POINTS
#include "verbena_trace.h"
