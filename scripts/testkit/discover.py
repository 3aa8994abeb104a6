# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Find the tests, and read from each one's header how it is to be run."""

import dataclasses
import enum
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

TESTING = Path("tools/testing")
# Every script elsewhere under TESTING is a test.
NOT_TESTS = ("lib", "bench")
SUITES = ("quick", "lab", "soak")
DEFAULT_TIMEOUT = 300


class Stage(enum.IntEnum):
    """Tests run in this order, which gives the background time to build what each needs."""

    PLAIN = enum.auto()
    DEBUG_KERNEL = enum.auto()
    BACKGROUND = enum.auto()
    # A linter in the background builds the modules for these kernels.
    OTHER_KERNEL = enum.auto()


@dataclasses.dataclass(frozen=True)
class Test:
    path: Path
    lab: tuple[str, ...] | None = None  # options, or None for no lab
    own_boot: bool = True
    timeout: int = DEFAULT_TIMEOUT
    allowed_logs: tuple[str, ...] = ()
    background: bool = False
    prepare: str = ""
    mistake: str = ""  # why it cannot be run; it then counts as a failure

    @property
    def folder(self) -> str:
        return self.path.relative_to(TESTING).parts[0]

    @property
    def in_guests(self) -> bool:
        return self.folder == "guest"

    @property
    def needs_debug_kernel(self) -> bool:
        return bool(re.search(r"--kernel[ =]debug\b", str(self)))

    @property
    def stage(self) -> Stage:
        if self.background or self.prepare:
            return Stage.BACKGROUND
        if re.search(r"--kernel[ =]\d", str(self)):
            return Stage.OTHER_KERNEL
        return Stage.DEBUG_KERNEL if self.needs_debug_kernel else Stage.PLAIN

    def __str__(self) -> str:
        return " ".join([str(self.path.relative_to(TESTING).with_suffix("")), *(self.lab or ())])


def expand_braces(text: str) -> list[str]:
    match = re.search(r"\{([^{}\"]*,[^{}\"]*)\}", text)
    if not match:
        return [text]
    return [line for choice in match[1].split(",")
            for line in expand_braces(text[:match.start()] + choice + text[match.end():])]


def canonical(options: str) -> tuple[str, ...] | None:
    """Drop the options that only repeat a default, so that equal labs compare equal."""
    if options == "none":
        return None
    defaults = "kernel lts|nodes 2|cpus 1|device verbena|transport roce"
    return tuple(shlex.split(re.sub(rf"--({defaults})(?!\S)", "", options)))


def header(path: Path, name: str) -> list[str]:
    """The values of the lines "# NAME: VALUE"."""
    text = path.read_text(errors="replace")
    return [value.strip() for value in re.findall(rf"^# *{name} *:(.*)", text, re.M | re.I)]


def runs_of(path: Path, suite: str, override: str | None) -> Iterator[Test]:
    """One Test for each lab that PATH asks for in SUITE. A mistake raises ValueError."""
    folders = path.relative_to(TESTING).parts[:-1]
    if not header(path, f"(?:{'|'.join(SUITES)})"):
        raise ValueError("it has no '# quick:', '# lab:' or '# soak:' line, so it would never run; "
                         f"a helper belongs in {TESTING}/lib, or has no suffix")
    if not os.access(path, os.X_OK):
        raise ValueError("it is not executable")
    if folders in ((), ("guest",)):
        raise ValueError("it belongs in a subject's folder; see Documentation/testing.rst")
    timeout = (header(path, "timeout") or [str(DEFAULT_TIMEOUT)])[0]
    if not timeout.isdecimal():
        raise ValueError(f"its timeout, '{timeout}', is not a number of seconds")
    own_boot = folders[0] != "guest" or "own" in header(path, "boot")
    for line in header(path, suite) if override is None else [override]:
        for options in expand_braces(line):
            test = Test(path, canonical(options), own_boot, int(timeout),
                        tuple(header(path, "allow-log")), "yes" in header(path, "background"),
                        " && ".join(header(path, "prepare")))
            if test.background and test.lab is not None:
                raise ValueError("a test that has a lab cannot run in the background")
            if suite == "quick" and override is None and test.needs_debug_kernel:
                raise ValueError("`make test` builds no debug kernel; use a '# lab:' line for it")
            yield test


def discover(suites: Sequence[str], override: str | None) -> list[Test]:
    """The tests in running order. Those that can share a boot are next to one another."""
    tests: list[Test] = []
    for path in sorted(TESTING.rglob("*")):
        if path.suffix not in (".sh", ".py") or path.relative_to(TESTING).parts[0] in NOT_TESTS:
            continue
        try:
            tests += [test for suite in suites for test in runs_of(path, suite, override)]
        except ValueError as error:
            tests.append(Test(path, mistake=f"{path}: {error}"))
    return sorted(dict.fromkeys(tests), key=lambda test: (
        test.stage, test.lab is not None, test.own_boot, test.lab or ()))
