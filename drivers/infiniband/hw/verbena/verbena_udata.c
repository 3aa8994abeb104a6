// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The driver's part of a process's commands. */

#include "verbena_verbs.h"

int verbena_copy_request(void *req, size_t size, struct ib_udata *udata)
{
	if (udata->inlen < size)
		return -EINVAL;

	return copy_struct_from_user(req, size, udata->inbuf, udata->inlen);
}
