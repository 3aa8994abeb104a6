# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Find the tests, and read from each one's header how it is to be run."""

import dataclasses
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

TESTING = Path("tools/testing")
DEFAULT_TIMEOUT = 300


@dataclasses.dataclass(frozen=True)
class Test:
    name: str
    path: Path
    lab: tuple[str, ...] | None = None  # options, or None for no lab
    in_guests: bool = False
    own_boot: bool = True
    timeout: int = DEFAULT_TIMEOUT
    allowed_logs: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.name, *(self.lab or ())])


def expand_braces(text: str) -> list[str]:
    match = re.search(r"\{([^{}\"]*,[^{}\"]*)\}", text)
    if not match:
        return [text]
    return [line for choice in match[1].split(",")
            for line in expand_braces(text[:match.start()] + choice + text[match.end():])]


def canonical(options: str) -> tuple[str, ...] | None:
    """Leave out defaults, so that tests that ask for the same lab are seen to."""
    if options == "none":
        return None
    defaults = "kernel lts|nodes 2|cpus 1|device verbena|transport roce"
    return tuple(shlex.split(re.sub(rf"--({defaults})(?!\S)", "", options)))


def variants(path: Path, soak: bool, override: str | None) -> Iterator[Test]:
    text = path.read_text(errors="replace")

    def field(name: str) -> list[str]:
        return [value.strip() for value in re.findall(rf"^# {name}:(.*)", text, re.M)]

    lines = field("soak" if soak else "lab")
    if override is not None and field("(?:lab|soak)"):
        lines = [override]
    name = path.relative_to(TESTING).with_suffix("")
    in_guests = name.parts[0] == "guest"
    for options in (choice for line in lines for choice in expand_braces(line)):
        yield Test(str(name), path, canonical(options), in_guests,
                   not in_guests or "own" in field("boot"),
                   int((field("timeout") or [str(DEFAULT_TIMEOUT)])[0]),
                   tuple(field("allow-log")))


def discover(soak: bool, override: str | None) -> list[Test]:
    """The tests in running order: those with no lab first, then those that can share a boot."""
    scripts = sorted(path for path in TESTING.rglob("*") if path.suffix in (".sh", ".py"))
    tests = [test for path in scripts for test in variants(path, soak, override)]
    return sorted(tests, key=lambda test: (test.lab is not None, test.own_boot, test.lab or ()))
