// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From return addresses to functions, files and lines, with libbacktrace. */
#include <backtrace.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>

#include "strict.h"

/* Present in a C++ program. */
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status)
	__attribute__((weak));

void stack_capture(struct stack *stack)
{
	stack->depth = backtrace(stack->frames, STACK_DEPTH);
}

struct stack stack_of(const struct site *site)
{
	struct stack stack = {};

	for (; stack.depth < SITE_DEPTH && site->frames[stack.depth]; stack.depth++)
		stack.frames[stack.depth] = site->frames[stack.depth];
	return stack;
}

/* A binary without debug information is no error here: the site is then an offset in it. */
static void ignore_error(void *data, const char *message, int err)
{
}

static int read_load_count(struct dl_phdr_info *info, size_t size, void *count)
{
	*(unsigned long long *)count = info->dlpi_adds;
	return 1;
}

/* A state knows only the libraries that were loaded when it was made, and cannot be freed. */
static struct backtrace_state *current_state(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static unsigned long long known_loads;
	static struct backtrace_state *latest;
	struct backtrace_state *state;
	unsigned long long loads = 0;

	dl_iterate_phdr(read_load_count, &loads);
	pthread_mutex_lock(&lock);
	if (!latest || loads != known_loads)
		latest = backtrace_create_state(NULL, true, ignore_error, NULL);
	known_loads = loads;
	state = latest;
	pthread_mutex_unlock(&lock);
	return state;
}

static void set_function(struct verbena_site *site, const char *name)
{
	bool mangled = __cxa_demangle && !strncmp(name, "_Z", 2);
	char *plain = mangled ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;

	name = plain ?: name;
	/* Leave out the parameters, and the suffix of a compiler's copy, as in "send.isra.0". */
	snprintf(site->function, sizeof(site->function), "%.*s",
		 (int)(strcspn(name + 1, "(.") + 1), name);
	free(plain);
}

/* A path that is too long loses its beginning. */
static void set_file(struct verbena_site *site, const char *path)
{
	size_t length = strlen(path), room = sizeof(site->file) - sizeof("...");

	if (length < sizeof(site->file))
		memcpy(site->file, path, length + 1);
	else
		snprintf(site->file, sizeof(site->file), "...%s", path + length - room);
}

/* Called for the functions that were inlined at an address, innermost first. */
static int take_line(void *data, uintptr_t pc, const char *file, int line, const char *function)
{
	struct verbena_site *site = data;

	if (!file || !line || strstr(file, "rdma/rdma_verbs.h") ||
	    strstr(file, "infiniband/verbs.h"))
		return 0;
	set_file(site, file);
	site->line = htole32(line);
	if (function && *function)
		set_function(site, function);
	return 1;
}

static void take_symbol(void *site, uintptr_t pc, const char *name, uintptr_t value, uintptr_t size)
{
	if (name && *name)
		set_function(site, name);
}

static bool is_verbs_or_sanitizer(const Dl_info *object)
{
	static const char *const libraries[] = {
		"libverbena-", "libibverbs", "librdmacm", "libasan", "libclang_rt.",
	};

	for (size_t i = 0; i < sizeof(libraries) / sizeof(libraries[0]); i++)
		if (!strncmp(basename(object->dli_fname), libraries[i], strlen(libraries[i])))
			return true;
	return false;
}

/* Returns false if the frame is not the program's own. @site is filled in all the same. */
static bool describe_frame(struct backtrace_state *state, const char *pc, struct verbena_site *site)
{
	Dl_info object = { .dli_fname = "" };
	char place[PATH_MAX];

	*site = (struct verbena_site){};
	dladdr(pc, &object);
	if (state && !backtrace_pcinfo(state, (uintptr_t)pc, take_line, ignore_error, site))
		backtrace_syminfo(state, (uintptr_t)pc, take_symbol, ignore_error, site);
	if (!site->line) {
		snprintf(place, sizeof(place), "%s+0x%tx", object.dli_fname,
			 pc - (const char *)object.dli_fbase);
		set_file(site, place);
	}
	/* Without optimisation, the inline functions of the verbs' headers are real ones. */
	return !is_verbs_or_sanitizer(&object) &&
	       (site->line || (strncmp(site->function, "ibv_", strlen("ibv_")) != 0 &&
			       strncmp(site->function, "rdma_post_", strlen("rdma_post_")) != 0));
}

void stack_describe(const struct stack *stack, struct verbena_site *site)
{
	struct backtrace_state *state = current_state();

	for (int i = 0; i < stack->depth; i++) {
		struct verbena_site frame;
		/* A return address may belong to the line after the call. */
		bool is_own = describe_frame(state, (const char *)stack->frames[i] - 1, &frame);

		if (is_own || !i)
			*site = frame;
		if (is_own)
			return;
	}
}
