// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The driver's part of a process's commands. So that the ABI can grow, input beyond what
 * this driver knows must be zero, and output beyond it is zeroed. A verb calls one of
 * these before it changes anything. Verbs that destroy do not, because they must not fail.
 */

#include "verbena_verbs.h"

static int verbena_exchange(struct ib_udata *udata, void *req, size_t req_size, const void *resp,
			    size_t resp_size)
{
	int zeroed;

	if (udata->inlen < req_size || udata->outlen < resp_size)
		return -EINVAL;

	zeroed = check_zeroed_user(udata->inbuf + req_size, udata->inlen - req_size);
	if (zeroed <= 0)
		return zeroed ?: -EOPNOTSUPP;

	if ((req && copy_from_user(req, udata->inbuf, req_size)) ||
	    (resp && copy_to_user(udata->outbuf, resp, resp_size)) ||
	    (udata->outlen > resp_size &&
	     clear_user(udata->outbuf + resp_size, udata->outlen - resp_size)))
		return -EFAULT;
	return 0;
}

int verbena_copy_request(void *req, size_t size, struct ib_udata *udata)
{
	return verbena_exchange(udata, req, size, NULL, 0);
}

int verbena_copy_response(const void *resp, size_t size, struct ib_udata *udata)
{
	return verbena_exchange(udata, NULL, 0, resp, size);
}

/* For a verb with neither. @udata is NULL if the kernel is the caller. */
int verbena_no_udata(struct ib_udata *udata)
{
	return udata ? verbena_exchange(udata, NULL, 0, NULL, 0) : 0;
}
