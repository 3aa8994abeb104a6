# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Count the results in a test's output, which is TAP, and check them against its plan."""

import collections
import dataclasses
import re

# In a guest test, each line starts with the name of the node that printed it.
NODE = r"^(?:\[(node\d+)\] )?"
RESULT = re.compile(NODE + r"(ok|not ok)(?!\S)(?: \d+)?(?: -)? ?(.*?)(?: *# *((?i:SKIP))\b.*)?$",
                    re.M)
PLAN = re.compile(NODE + r"1\.\.(\d+)(?: *#.*)?$", re.M)
BAIL_OUT = re.compile(NODE + r"(Bail out!.*)", re.M)


@dataclasses.dataclass
class Results:
    passed: int = 0
    skipped: int = 0
    failures: list[str] = dataclasses.field(default_factory=list)


def broken_plans(output: str, in_guests: bool) -> list[str]:
    """A test may run several programs that each print a plan, so a node's plans are added up."""
    printed = collections.Counter(node for node, *_ in RESULT.findall(output))
    planned: dict[str, int] = {}
    for node, count in PLAN.findall(output):
        planned[node] = planned.get(node, 0) + int(count)

    problems = []
    for node in sorted({*printed, *planned} if in_guests else {"", *planned}):
        who = node or "the test"
        if node not in planned:
            problems.append(f"{who} printed no plan (1..N), so it may have stopped early; "
                            "a shell test that ends with `exit` must call `plan` first")
        elif planned[node] != printed[node]:
            problems.append(f"{who} planned {planned[node]} results and printed {printed[node]}")
    return problems


def parse(output: str, status: int, in_guests: bool) -> Results:
    """A case that several nodes report counts once, and passes only if it did on all of them."""
    cases: dict[tuple[str, int], set[str]] = {}
    seen: collections.Counter[tuple[str, str]] = collections.Counter()
    for node, verdict, name, skip in RESULT.findall(output):
        seen[node, name] += 1
        outcome = "skip" if skip and verdict == "ok" else verdict
        cases.setdefault((name, seen[node, name]), set()).add(outcome)

    results = Results(failures=sorted({reason for _, reason in BAIL_OUT.findall(output)}))
    for (name, _), outcomes in cases.items():
        if "not ok" in outcomes:
            results.failures.append(name)
        elif "ok" in outcomes:
            results.passed += 1
        else:
            results.skipped += 1
    if results.failures:
        return results
    if status:
        results.failures.append(f"exit status {status}")
    elif not cases:
        results.failures.append("no result was printed")
    else:
        results.failures += broken_plans(output, in_guests)
    return results
