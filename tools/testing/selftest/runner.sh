#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The runner and lib/tap.sh, on a tree of made-up tests: what must not pass does not.
# quick: none
# shellcheck disable=SC2016
. tools/testing/lib/tap.sh

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
mkdir -p "$work"/tools/testing/{host,guest}
cp -r --parents scripts tools/testing/lib .ci "$work" && cd "$work" || exit

# write_test PATH HEADER BODY
write_test() {
	printf '#!/bin/bash\n%s\n. tools/testing/lib/tap.sh\n%s\n' "$2" "$3" >"tools/testing/$1.sh"
	chmod +x "tools/testing/$1.sh"
}

# verdict STATUS REGEX BODY: the runner's answer to a test with that body.
verdict() {
	write_test host/case '# lab: none' "$3" && exits "$1" "$2" scripts/run-tests host/case
}

# refused REGEX PATH HEADER
refused() {
	write_test "$2" "$3" 'check fine true' && exits 1 "$1" scripts/run-tests "$2" &&
		rm "tools/testing/$2.sh"
}

suites() {
	rm tools/testing/host/*
	write_test host/a '# quick: none' && write_test host/b '#Lab:  none ' &&
		write_test host/c '# soak: none' &&
		[ "$(scripts/run-tests --list --quick)" = host/a ] &&
		[ "$(scripts/run-tests --list --rest)" = host/b ] &&
		[ "$(scripts/run-tests --list --soak)" = host/c ] &&
		[ "$(scripts/run-tests --list)" = $'host/a\nhost/b' ]
}

# in_background STATUS REGEX BODY: a stand-in for the lab's command gives the run a lab.
in_background() {
	rm -f tools/testing/host/* prepared
	printf '#!/bin/sh\n' >scripts/lab
	write_test host/a $'# lab: none\n# background: yes' "$3" &&
		write_test host/b $'# lab: none\n# prepare: sleep 1; touch prepared' 'check b test -e prepared' &&
		write_test host/c '# lab:' 'check c true' && exits "$1" "$2" scripts/run-tests
}

# ci_gives STATUS LAST-LINE RECIPE-OF-TEST RECIPE-OF-TEST-REST
ci_gives() {
	printf 'test:\n\t@%s\ntest-rest:\n\t@%s\n' "$3" "$4" >Makefile
	.ci/run >output 2>&1
	[ $? = "$1" ] && [ "$(tail -n 1 output)" = "$2" ]
}

check "a good test passes" verdict 0 '^2 passed, 0 failed, 1 skipped$' \
	'check one true; echo | check "in a pipeline" true; skip two why'
check "with its time" verdict 0 '^PASS host/case \(1 ok, [0-9]+ s\)$' 'check one fails false'
check "plans add up" verdict 0 '^2 passed' 'check one true; printf "1..1\nok 1 - a program\n"'
check "too few results fail" verdict 1 'planned 3 results and printed 1' 'printf "1..3\nok 1\n"'
check "too many fail" verdict 1 'planned 1 results and printed 2' 'check one true; echo ok'
check "leaving early fails" verdict 1 'printed no plan' 'check one true; exit 0; check two true'
check "no result fails" verdict 1 'no result' true
check "bailing out fails" verdict 1 'Bail out' 'check one true; echo "Bail out! why"'
check "a failure whose output was hidden fails" verdict 1 planned \
	'check one false >/dev/null; check two true'
check "so does one after an unfinished line" verdict 1 'host/case: one$' \
	'check one eval "printf text; false"; check two true'
for command in 'fails nonesuch' 'fails ./nonesuch' 'fails timeout 9 nonesuch' 'eval "! nonesuch"' \
	'eval "! nonesuch | grep x"' 'fails prints x ./nonesuch' 'prints nonesuch nonesuch' \
	'lacks x false' 'fails grep x nonesuch' 'fails sh -c "kill -SEGV \$\$"' 'fails true'; do
	check "this does not pass: $command" verdict 1 '^0 passed, 1 failed$' "check one $command"
done
check "a missing tool between checks fails" verdict 1 'nonesuch: command not found' \
	'nonesuch; check one true'

check "a script with no header is refused" refused 'would never run' host/bare '# labs: none'
check "so is one outside a subject's folder" refused "subject's folder" guest/loose '# lab:'
check "and the debug kernel in make test" refused 'no debug kernel' host/slow '# quick: --kernel debug'
check "each line belongs to one suite" suites

check "a test in the background has idle priority, and counts" in_background 0 '^3 passed, 0 failed$' \
	'check a prints SCHED_IDLE chrt -p $$'
check "so does its failure" in_background 1 '^2 passed, 1 failed$' 'check a false'
check "and its status" in_background 1 '^3 passed, 1 failed$' 'check a true; plan; exit 3'
check "it may have no lab" refused 'cannot run in the background' host/d $'# lab:\n# background: yes'

ci_ends_its_build() {
	printf 'debug-kernel:\n\t@echo $$$$ >pid; exec sleep 100\n' >Makefile
	printf 'test test-rest:\n\t@timeout 60 sh -c "until [ -s pid ]; do sleep .1; done"\n' >>Makefile
	.ci/run
	[ -s pid ] && retry 10 lacks '^[^Z]' sh -c 'ps -o stat= -p "$(cat pid)" || true'
}

check "CI adds up both runs" ci_gives 0 '5 passed, 0 failed, 1 skipped' \
	'echo 2 passed, 0 failed' 'echo 3 passed, 0 failed, 1 skipped'
check "and goes on after a failure" ci_gives 1 '5 passed, 1 failed' \
	'echo 2 passed, 1 failed; false' 'echo 3 passed, 0 failed'
check "and counts a run that broke off" ci_gives 1 '2 passed, 1 failed' \
	'echo 2 passed, 0 failed' 'false'
check "it leaves no build running" ci_ends_its_build
