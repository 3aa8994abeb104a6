// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Descriptions of ports and uplinks, and the configuration file. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "config/config.h"
#include "config/config_file.h"
#include "config/settings.h"
#include "plumbing.h"

static struct error err;

static void port_has_defaults(void **state)
{
	struct port_config port;

	assert_int_equal(port_config_parse(&port, "/run/my vm,,1.sock", &err), 0);
	assert_string_equal(port.socket.path, "/run/my vm,1.sock");
	assert_string_equal(port.name, "my_vm_1");
	assert_string_equal(port.network, "default");
	assert_int_equal(port.transport, VERBENA_TRANSPORT_ROCE);
	assert_false(port.msix);
}

static void case_and_blanks_make_no_difference(void **state)
{
	static struct port_config clean, typed;

	must(!port_config_parse(&clean, "a,name=B,transport=iwarp,irq=msix,mac=02:aa:00:00:00:0f",
				&err));
	must(!port_config_parse(&typed,
				" a , Name = B,TRANSPORT=iWARP ,\tirq=MSI-X,mac=02-AA-00-00-00-0F,",
				&err));
	assert_memory_equal(&clean, &typed, sizeof(clean));
	assert_int_equal(clean.transport, VERBENA_TRANSPORT_IWARP);
	assert_memory_equal(clean.mac, "\x02\xaa\0\0\0\x0f", ETH_ALEN);
}

static void bad_port_is_explained(void **state)
{
	static const char *const cases[][2] = {
		{ "", "path is missing" },
		{ "/run/", "names a directory" },
		{ "a,colour=red", "unknown option \"colour\"" },
		{ "a,name=", "name is missing" },
		{ "a,name=x\"y", "only letters" },
		{ "a,name=-x", "does not start with" },
		{ "a,network=0123456789012345678901234567890123", "longer than 31" },
		{ "a,transport=tcp", "roce, iwarp or ib" },
		{ "a,irq=intx", "msi or msix" },
		{ "a,mac=02:00:00:00:00", "must look like" },
		{ "a,mac=02:00:00:00:00:011", "must look like" },
		{ "a,mac=01:00:5e:00:00:01", "unicast" },
		{ "a,mac=00:00:00:00:00:00", "unicast" },
	};
	struct port_config port;
	char long_path[200] = "";

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(port_config_parse(&port, cases[i][0], &err), -1);
		assert_contains(err.text, cases[i][1]);
	}
	memset(long_path, 'a', sizeof(long_path) - 1);
	assert_int_equal(port_config_parse(&port, long_path, &err), -1);
	assert_contains(err.text, "longer than 107");
}

static void uplinks_parse(void **state)
{
	static const char *const bad[] = {
		"eth0", "tap:", "tap:a,server", "tap:0123456789abcdef", "stream:a,mtu=5", "stream:a,server=2",
	};
	struct uplink_config uplink;

	must(!uplink_config_parse(&uplink, "Stream:/a:b, Server,mtu=1500,network=n", &err));
	assert_string_equal(uplink.name, "stream:/a:b");
	assert_string_equal(uplink.network, "n");
	assert_true(uplink.server);
	assert_int_equal(uplink.mtu, 1500);
	must(!uplink_config_parse(&uplink, "tap:vb0", &err));
	assert_int_equal(uplink.kind, UPLINK_TAP);
	assert_string_equal(uplink.target, "vb0");
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(uplink_config_parse(&uplink, bad[i], &err), -1);
}

static void options_never_become_part_of_a_path(void **state)
{
	static const char *const lines[][2] = {
		{ "port", "a.sock transport=ib" },
		{ "port", "/run/a\tTransport = ib" },
		{ "port", "/run/a transprot=ib,name=a" },
		{ "port", "a.sock;transport=ib" },
		{ "port", "a.sock:transport=ib" },
		{ "port", "a.sock.transport=ib" },
		{ "port", "a.sock,,transport=ib" },
		{ "port", "a.sock\xc2\xa0ib" },
		{ "port", "a.sock transport ib" },
		{ "port", "/run/a iWARP" },
		{ "port", "transport=ib" },
		{ "port", "path=/run/a.sock" },
		{ "port", "/run/a.sock /run/b.sock" },
		{ "port", "a.sock ; the first" },
		{ "port", "\"a.sock\" name=\"a\"" },
		{ "uplink", "stream:/run/up server" },
		{ "uplink", "stream:up.sock mtu=1500" },
		{ "uplink", "tap:t network=n" },
		{ "control", "c.sock verbose" },
	};
	static struct serve_config config;

	for_each_in(line, lines) {
		serve_config_init(&config);
		assert_int_equal(serve_config_apply(&config, (*line)[0], (*line)[1], &err), -1);
		assert_contains(err.text, "one comma goes before each option");
	}
}

static void odd_paths_are_still_paths(void **state)
{
	static const char *const paths[][2] = {
		{ "/run/job=7/my vm.sock", "/run/job=7/my vm.sock" },
		{ "/run/x.sock/ib", "/run/x.sock/ib" },
		{ "vm-ib.socket", "vm-ib.socket" },
		{ "\"my vm.sock\",name='a'", "my vm.sock" },
	};
	struct port_config port;

	for_each_in(path, paths) {
		assert_int_equal(port_config_parse(&port, (*path)[0], &err), 0);
		assert_string_equal(port.socket.path, (*path)[1]);
	}
}

static char seen[256];

static int note_setting(void *data, const char *key, const char *value, struct error *error)
{
	snprintf(seen + strlen(seen), sizeof(seen) - strlen(seen), "[%s|%s]", key, value);
	return strcmp(key, "bad") ? 0 : error_set(error, "no good");
}

static int read_text(const char *text)
{
	int fd = memory_file(0), result;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	write_file(path, text, 0);
	seen[0] = '\0';
	result = config_file_read(path, note_setting, NULL, &err);
	close(fd);
	return result;
}

static void file_reads_the_same_however_it_is_typed(void **state)
{
	static const char *const texts[] = {
		"port a#1,name=b\nquiet\n",
		"\xef\xbb\xbfPORT\ta#1,name=b \r\n\r\n  Quiet",
		"# ports\rport = \"a#1,name=b\"  # the first\rquiet\r",
		"--port=a#1,name=b\n--quiet\n\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_int_equal(read_text(texts[i]), 0);
		assert_string_equal(seen, "[port|a#1,name=b][quiet|]");
	}
}

static void bad_file_is_explained(void **state)
{
	char long_line[2000] = "";

	assert_int_equal(read_text("# one\r\n\r\nbad\r\n"), -1);
	assert_contains(err.text, ":3: no good");
	memset(long_line, 'a', sizeof(long_line) - 1);
	assert_int_equal(read_text(long_line), -1);
	assert_contains(err.text, "longer than");
	assert_int_equal(config_file_read("/dev/zero", note_setting, NULL, &err), -1);
	assert_contains(err.text, "not a text file");
	assert_int_equal(config_file_read("/", note_setting, NULL, &err), -1);
	assert_contains(err.text, "directory");
}

RUN_TESTS(cmocka_unit_test(port_has_defaults),
	  cmocka_unit_test(case_and_blanks_make_no_difference),
	  cmocka_unit_test(bad_port_is_explained),
	  cmocka_unit_test(uplinks_parse),
	  cmocka_unit_test(options_never_become_part_of_a_path),
	  cmocka_unit_test(odd_paths_are_still_paths),
	  cmocka_unit_test(file_reads_the_same_however_it_is_typed),
	  cmocka_unit_test(bad_file_is_explained))
