# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Turn KUnit's results into the runner's TAP.

# run_kunit_module NAME LOADER...: `LOADER... NAME` loads the module, which runs its suites.
run_kunit_module() {
	local results suite

	"${@:2}" "$1" || echo "not ok - $1 loads"
	for results in /sys/kernel/debug/kunit/*/results; do
		if ! grep -qE '^    1\.\.[1-9]' "$results"; then
			echo "not ok - $1 has a suite with cases"
			continue
		fi
		suite=$(basename "${results%/*}")
		if ! grep -q '^ok' "$results"; then
			sed 's/^/# /' "$results"
			echo "not ok - $suite"
		fi
		sed -nE -e "s/^    ((not )?ok) [0-9]+ /\1 - $suite: /p" -e 's/^    (1\.\.[0-9]+)$/\1/p' \
			"$results"
	done
	rmmod "$1" || echo "not ok - $1 unloads"
}

# run_kunit_modules LOADER...: every module of kunit/.
run_kunit_modules() {
	local source

	for source in kunit/*.c; do
		run_kunit_module "$(basename "$source" .c)" "$@"
	done
}
