# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Find the tests, and read from each one's header how it is to be run."""

import dataclasses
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


@dataclasses.dataclass(frozen=True)
class Test:
    path: Path
    lab: tuple[str, ...] | None = None  # options, or None for no lab
    own_boot: bool = True
    timeout: int = DEFAULT_TIMEOUT
    allowed_logs: tuple[str, ...] = ()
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
                        tuple(header(path, "allow-log")))
            if suite == "quick" and override is None and test.needs_debug_kernel:
                raise ValueError("`make test` builds no debug kernel; use a '# lab:' line for it")
            yield test


def discover(suites: Sequence[str], override: str | None) -> list[Test]:
    """The tests in running order.

    Those with no lab come first, and those on the debug kernel last, which gives it time to be
    built. Tests that can share a boot are next to one another.
    """
    tests: list[Test] = []
    for path in sorted(TESTING.rglob("*")):
        if path.suffix not in (".sh", ".py") or path.relative_to(TESTING).parts[0] in NOT_TESTS:
            continue
        try:
            tests += [test for suite in suites for test in runs_of(path, suite, override)]
        except ValueError as error:
            tests.append(Test(path, mistake=f"{path}: {error}"))
    return sorted(dict.fromkeys(tests), key=lambda test: (
        test.needs_debug_kernel, test.lab is not None, test.own_boot, test.lab or ()))
