// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The engine's answers to "verbena restart". It passes the request to the keeper. */
#include <unistd.h>

#include "base/version.h"
#include "engine/control.h"
#include "engine/engine.h"

static int request_restart(struct control_request *request)
{
	json_set_u64(request->reply, "ticket", ++request->engine->kept->upgrade.requested);
	return 0;
}

static int report_restart(struct control_request *request)
{
	const struct upgrade *upgrade = &request->engine->kept->upgrade;
	bool done = READ_ONCE(upgrade->answered) >= json_get_u64(request->args, "ticket");

	barrier();
	if (done && upgrade->error.text[0])
		return error_set(&request->error, "%s", upgrade->error.text);
	json_set_bool(request->reply, "done", done);
	json_set_string(request->reply, "version", VERBENA_VERSION);
	json_set_u64(request->reply, "engine_pid", getpid());
	return 0;
}

const struct control_handler restart_handlers[] = {
	{ "restart", request_restart },
	{ "restart-result", report_restart },
	{}
};
