# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Count the results in a test's output."""

import dataclasses
import re

RESULT = re.compile(r"^(\[node\d+\] )?(ok|not ok)\b(?: \d+)?(?: -)? ?(.*?)(?: *# *(SKIP)\b.*)?$",
                    re.M | re.I)


@dataclasses.dataclass
class Results:
    passed: int = 0
    skipped: int = 0
    failures: list[str] = dataclasses.field(default_factory=list)


def parse(output: str, status: int) -> Results:
    """A case that several nodes report counts once, and passes only if it did on all of them."""
    cases: dict[tuple[str, int], set[str]] = {}
    seen: dict[tuple[str, str], int] = {}
    for node, verdict, name, skip in RESULT.findall(output):
        if verdict.islower():
            seen[node, name] = seen.get((node, name), 0) + 1
            outcome = "skip" if skip and verdict == "ok" else verdict
            cases.setdefault((name, seen[node, name]), set()).add(outcome)

    results = Results()
    for (name, _), outcomes in cases.items():
        if "not ok" in outcomes:
            results.failures.append(name)
        elif "ok" in outcomes:
            results.passed += 1
        else:
            results.skipped += 1
    if status and not results.failures:
        results.failures.append(f"exit status {status}")
    if not cases and not status:
        results.failures.append("no result was printed")
    return results
