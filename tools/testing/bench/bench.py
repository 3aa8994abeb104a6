#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Measure Verbena, its peers and the host's limits. `make bench` runs this in the lab's root."""

import argparse
import re
import sys
from pathlib import Path

import report
from lines import CORE_SECTIONS, Line, all_lines
from measure import measure

RESULTS = Path("build/bench.json")


def is_chosen(line: Line, patterns: list[str]) -> bool:
    names = ["all", line.section, line.figure, line.figure.split(":")[1]]
    if line.section in CORE_SECTIONS:
        names.append("core")
    return any(re.fullmatch(pattern, name) for pattern in patterns for name in names)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", default=["core"],
                        help="core (the default), all, or a regular expression: sections or rows")
    parser.add_argument("--samples", type=int, default=3, metavar="N", help="of each figure (3)")
    parser.add_argument("--update", action="store_true",
                        help=f"keep what {RESULTS} has for the other lines")
    parser.add_argument("--list", action="store_true", help="name the lines and measure nothing")
    args = parser.parse_args()

    lines = all_lines()
    try:
        chosen = [line for line in lines if is_chosen(line, args.patterns)]
    except re.error as error:
        parser.error(f"bad pattern: {error}")
    if not chosen or args.samples < 1:
        parser.error("nothing to measure; `--list all` names the lines")
    if args.list:
        print("\n".join(f"{line.section:12}{line.figure:32}{line.label}" for line in chosen))
        return 0

    if args.update and RESULTS.exists():
        report.read_samples(lines, RESULTS)
    for line in chosen:
        line.samples = {}
    measure(chosen, args.samples)

    measured = [line for line in lines if line.samples]
    print(report.table(measured))
    report.write_json(measured, RESULTS)
    report.plot(measured, RESULTS.with_suffix(".png"))
    print(f"Wrote {RESULTS} and {RESULTS.with_suffix('.png')}.")
    return any(line.value is None or (line.references and not line.reference) for line in chosen)


if __name__ == "__main__":
    sys.exit(main())
