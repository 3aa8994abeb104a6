# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Run tests, each in the lab that it asks for, and add up their results."""

import argparse
import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from labkit import SCRIPTS, LabError, build, frames, say
from labkit.cache import MAKE, TREE, run
from labkit.cli import labs

from . import tap
from .background import Background
from .discover import SUITES, TESTING, Stage, Test, discover

LAB = str(SCRIPTS / "lab")
LOGS = Path("build/test-logs")
PROGRAM_SOURCES = ("tools/testing/guest tools/testing/programs.mk tools/adapter tools/include "
                   "include")
SLOWEST_SHOWN = 10
ATTEMPTS = 3
# For all that the background has left to do, once it has the CPUs to itself.
BACKGROUND_TIMEOUT = 3600


class Inconclusive(LabError):
    """A fault that is neither Verbena's nor the test's has kept the test from showing enough."""


def build_programs() -> Path:
    return build.refresh("programs", PROGRAM_SOURCES,
                         lambda out: run(*MAKE, "-C", TREE / "tools/testing", "-f", "programs.mk",
                                         f"O={out}"))


def command_of(test: Test) -> list[str]:
    if test.path.suffix == ".sh":
        return [str(TESTING / "lib/with-plan"), str(test.path)]
    return [str(test.path)]


def background_command(test: Test) -> str:
    """What the background does for TEST, if anything."""
    return shlex.join(command_of(test)) if test.background else test.prepare


def background_commands(tests: Sequence[Test]) -> list[str]:
    """None unless a lab runs first, since only a lab leaves CPU time."""
    first = next((test for test in tests if test.lab is not None), None)
    if not first or first.stage > Stage.DEBUG_KERNEL:
        return []
    commands = list(filter(None, map(background_command, tests)))
    if not first.needs_debug_kernel and any(test.needs_debug_kernel for test in tests):
        commands.insert(0, shlex.join([LAB, "build", "--kernel", "debug"]))
    return list(dict.fromkeys(commands))


def add_to(log: Path, line: str) -> None:
    with log.open("a") as file:
        # The test's last line may be unfinished.
        print(f"\n{line}", file=file)


def read_results(test: Test, log: Path, status: int) -> tap.Results:
    return tap.parse(log.read_text(errors="replace"), status, test.in_guests)


class Runner:
    def __init__(self, verbose: bool, background: Background) -> None:
        self.verbose = verbose
        self.background = background
        self.total = tap.Results()
        self.seconds: dict[Test, float] = {}
        self.running_lab: tuple[str, ...] | None = None
        self.lab_directory = labs() / f"test{os.getpid()}"
        self.env = os.environ | {
            "VERBENA_LAB": str(self.lab_directory),
            "VERBENA_LAB_OWNER": str(os.getpid()),
            "VERBENA_CONTROL": str(self.lab_directory / "adapter0.sock"),
            "PATH": f"{SCRIPTS}:{build.OUT / 'adapter'}:{os.environ['PATH']}"}

    def call(self, log: Path, argv: Sequence[str], timeout: int = 0) -> int:
        """Run ARGV with its output added to LOG, and leave none of its processes behind."""
        limit = ["timeout", "--verbose", "--kill-after=10", str(timeout)] if timeout else []
        with log.open("ab") as file:
            start = file.tell()
            child = subprocess.Popen([*limit, *argv], env=self.env, stdin=subprocess.DEVNULL,
                                     stdout=file, stderr=file, start_new_session=True)
        try:
            with log.open(errors="replace") as output:
                output.seek(start)
                while self.verbose:
                    ended = child.poll() is not None
                    print(output.read(), end="", flush=True)
                    if ended:
                        break
                    time.sleep(0.05)
            return child.wait()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

    def lab_down(self, log: Path) -> None:
        if (self.lab_directory / "lab.sock").exists():
            self.call(log, [LAB, "down"])
        self.running_lab = None

    def execute(self, test: Test, log: Path) -> int:
        if test.mistake:
            raise LabError(test.mistake)
        if test.own_boot or test.lab != self.running_lab:
            self.lab_down(log)
        if background_command(test) in self.background.commands:
            status, output = self.background.result(background_command(test), BACKGROUND_TIMEOUT)
            # A preparation only saves time. If it failed, the test will show why.
            if test.background:
                log.write_text(output)
                print(output if self.verbose else "", end="")
                return status
        if test.folder in ("guest", "lab", "selftest"):
            self.env["VERBENA_LAB_PROGRAMS"] = str(build_programs())
        if test.folder in ("command", "lab", "selftest"):
            build.adapter()
        if test.lab is None:
            return self.call(log, command_of(test), test.timeout)

        if self.running_lab is None:
            if test.needs_debug_kernel:
                # The first build is long, so let it say what it is doing.
                subprocess.run([LAB, "build", *test.lab], env=self.env)
            if self.call(log, [LAB, "up", *test.lab]):
                # While a booting kernel patches its own code, an emulated CPU can go on running
                # the breakpoint that another CPU has already replaced.
                if "Oops: int3" in log.read_text(errors="replace"):
                    raise Inconclusive("the kernel met a stale breakpoint as it booted")
                return 1
            self.running_lab = test.lab
        if test.in_guests:
            status = self.call(log, [LAB, "exec", f"--timeout={test.timeout}", "all", "--",
                                     *command_of(test)])
        else:
            status = self.call(log, command_of(test), test.timeout)
        faults = self.call(log, [LAB, "check", *test.allowed_logs])
        if faults == frames.NVMET_CYCLE and not read_results(test, log, status).failures:
            raise Inconclusive("nvmet-rdma's own lock cycle has switched lockdep off")
        if faults:
            add_to(log, "not ok - the kernels and the adapter had no fault")
        return status

    def execute_until_conclusive(self, test: Test, log: Path) -> int:
        for _ in range(ATTEMPTS - 1):
            try:
                return self.execute(test, log)
            except Inconclusive as reason:
                print(f"AGAIN {test}: {reason}", flush=True)
                self.lab_down(log)
                log.write_text("")
        return self.execute(test, log)

    def run(self, test: Test) -> None:
        log = LOGS / (re.sub(r"[^\w=,.]+", "-", str(test))[:200] + ".log")
        log.write_text("")
        started = time.monotonic()
        try:
            status = self.execute_until_conclusive(test, log)
        except LabError as error:
            add_to(log, str(error))
            status = 1
        results = read_results(test, log, status)
        if results.failures:
            shutil.rmtree(log.with_suffix(".lab"), ignore_errors=True)
            log.with_suffix(".lab").mkdir()
            for file in self.lab_directory.glob("*"):
                if file.suffix in (".log", ".trace", ".stacks"):
                    shutil.copy(file, log.with_suffix(".lab"))
        if results.failures or test.own_boot:
            self.lab_down(log)
            shutil.rmtree(self.lab_directory, ignore_errors=True)
        self.report(test, results, log, time.monotonic() - started)

    def report(self, test: Test, results: tap.Results, log: Path, seconds: float) -> None:
        self.seconds[test] = seconds
        self.total.passed += results.passed
        self.total.skipped += results.skipped
        self.total.failures += [f"{test}: {name}" for name in results.failures]
        verdict = "FAIL" if results.failures else "PASS" if results.passed else "SKIP"
        print(f"{verdict} {test} ({results.passed} ok, {seconds:.0f} s)", flush=True)
        for retry in re.findall(r"# (RETRY .*)", log.read_text(errors="replace")):
            print(f"    {retry}")
        if results.failures:
            lines = [line for line in log.read_text(errors="replace").splitlines()
                     if not re.match(r"(\[node\d+\] )?ok ", line)]
            for line in [] if self.verbose else lines[-60:]:
                print(f"    {line}")
            for failure in results.failures:
                print(f"    failed: {failure}")
            print(f"    output: {log}\n    consoles: {log.with_suffix('.lab')}", flush=True)

    def summarize(self) -> None:
        if len(self.seconds) > SLOWEST_SHOWN:
            print(f"\nThe tests took {sum(self.seconds.values()) / 60:.1f} minutes. The slowest:")
            for test in sorted(self.seconds, key=lambda test: -self.seconds[test])[:SLOWEST_SHOWN]:
                print(f"{self.seconds[test]:5.0f} s  {test}")
        for failure in self.total.failures:
            print(f"failed: {failure}")
        skipped = f", {self.total.skipped} skipped" if self.total.skipped else ""
        print(f"{self.total.passed} passed, {len(self.total.failures)} failed{skipped}")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="run-tests", description="Run the linters and tests.")
    parser.add_argument("patterns", nargs="*", metavar="REGEX",
                        help="run the tests whose line in --list matches any of these")
    parser.add_argument("--list", action="store_true", help="only name the tests")
    for suite in SUITES:
        parser.add_argument("--rest" if suite == "lab" else f"--{suite}", dest="suites",
                            action="append_const", const=suite,
                            help=f"only what the tests' '# {suite}:' lines ask for")
    parser.add_argument("--lab", metavar="OPTIONS",
                        help="in place of the tests' own, as in --lab='--device rxe'")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the tests' output")
    args = parser.parse_args(argv)

    os.chdir(SCRIPTS.parent)
    try:
        tests = [test for test in discover(args.suites or ["quick", "lab"], args.lab)
                 if re.search("|".join(args.patterns), str(test))]
    except re.error as error:
        parser.error(f"bad pattern: {error}")
    if not tests:
        say("no test matches; --list names them")
        return 1
    if args.list:
        print(*tests, sep="\n")
        return 0

    LOGS.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    runner = Runner(args.verbose, Background(background_commands(tests)))
    try:
        with contextlib.closing(runner.background):
            for test in tests:
                runner.run(test)
    except KeyboardInterrupt:
        runner.total.failures.append("interrupted")
    runner.lab_down(Path(os.devnull))
    runner.summarize()
    return 1 if runner.total.failures else 0
