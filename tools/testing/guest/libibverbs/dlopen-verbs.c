// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * dlopen-verbs LIBRARY...: load each libibverbs privately, as UCX, NCCL and Python do, and open
 * its first device. Like a program that falls back to TCP, it succeeds even if there is none.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <infiniband/verbs.h>

#define CALL(library, function, ...) \
	(((typeof(function) *)dlsym(library, #function))(__VA_ARGS__))

int main(int argc, char **argv)
{
	int opened = 0;

	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
		struct ibv_context *context;
		struct ibv_device **list;

		if (!library)
			errx(1, "%s", dlerror());
		list = CALL(library, ibv_get_device_list, NULL);
		context = list && *list ? CALL(library, ibv_open_device, *list) : NULL;
		if (context && CALL(library, ibv_alloc_pd, context))
			opened++;
	}
	printf("%d of %d libraries opened a device\n", opened, argc - 1);
	return 0;
}
