# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The results as a table, as JSON and as a plot."""

import dataclasses
import itertools
import json
import os
import platform
import re
from pathlib import Path

from lines import LOWER_IS_BETTER, Line

EMULATION_NOTE = ("Without KVM, emulation slows rxe and siw, which run in the guests, and not the\n"
                  "adapter, which runs on the host. Ratios against those peers flatter Verbena.")
HEADINGS = ["Measure", "Median", "Range", "Against", "Ratio", "Target"]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def quantity(value: float, unit: str) -> str:
    return number(value) + ("" if unit == "/s" else " ") + unit


def cells(line: Line) -> list[str]:
    if line.value is None:
        return [line.label, "failed", "", "", "", line.target]
    samples = line.samples[line.figure]
    against = ratio = ""
    if line.reference and line.ratio:
        place, row = line.reference.split(":")
        own = ("nvme-loop" if row.startswith("loop") else "median" if row.startswith("short") else
               "pinned" if line.section == "paging" else "plain RoCE")
        name = {"host": row, "verbena": own}.get(place, place)
        against = f"{name}: {number(line.median(line.reference) or 0)}"
        ratio = number(line.ratio) if line.ratio > 0.2 else f"1/{number(1 / line.ratio)}"
    verdict = {True: ": met", False: ": MISSED", None: ""}[line.met]
    return [line.label, quantity(line.value, line.unit),
            f"{number(min(samples))}-{number(max(samples))}", against, ratio, line.target + verdict]


def table(lines: list[Line]) -> str:
    """In reStructuredText, one for each section, so that the manual can take it as it is."""
    text = []
    for section, members in itertools.groupby(lines, lambda line: line.section):
        rows = [[section.capitalize(), *HEADINGS[1:]], *map(cells, members)]
        widths = [max(map(len, column)) for column in zip(*rows)]
        rule = ["=" * width for width in widths]
        text += ["  ".join(map(str.ljust, row, widths)).rstrip()
                 for row in (rule, rows[0], rule, *rows[1:], rule, [])]
    if any(re.match("rxe|siw", line.reference or "") and line.section != "local"
           for line in lines):
        text.append(EMULATION_NOTE)
    return "\n".join(text)


def machine() -> dict[str, object]:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.M)
    return {"cpu": model[1] if model else platform.machine(), "cores": len(os.sched_getaffinity(0)),
            "hardware_virtualization": bool(re.search(r"\b(vmx|svm)\b", cpuinfo))}


def write_json(lines: list[Line], path: Path) -> None:
    rows = [{**dataclasses.asdict(line), "median": line.value, "reference": line.reference,
             "ratio": line.ratio, "met": line.met} for line in lines]
    note = EMULATION_NOTE.replace("\n", " ")
    results = {"machine": machine(), "note": note, "lines": rows}
    path.write_text(json.dumps(results, indent=1) + "\n")


def read_samples(lines: list[Line], path: Path) -> None:
    """Give the lines what an earlier run measured for them."""
    earlier = {(row["figure"], *row["references"]): row["samples"]
               for row in json.loads(path.read_text())["lines"]}
    for line in lines:
        line.samples = earlier.get((line.figure, *line.references), {})


def plot(lines: list[Line], path: Path) -> None:
    from matplotlib.figure import Figure

    shown = [line for line in lines if line.ratio]
    figure = Figure(figsize=(11, 1.8 + 0.24 * len(shown)), layout="constrained")
    axes = figure.subplots()
    gains = [(line.ratio or 1) ** (-1 if line.unit in LOWER_IS_BETTER else 1) for line in shown]
    colours = [{True: "tab:green", False: "tab:red", None: "tab:gray"}[line.met] for line in shown]
    axes.barh(range(len(shown)), [gain - 1 for gain in gains], left=1, color=colours)
    axes.set_yticks(range(len(shown)), fontsize=8,
                    labels=[f"{line.section}: {line.label}, against {line.reference}"
                            for line in shown])
    axes.set_xscale("log")
    axes.set_ylim(len(shown), -1)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(axis="x", alpha=0.3)
    axes.set_xlabel("times better than the reference (green: target met; red: missed)")
    figure.supxlabel(EMULATION_NOTE, fontsize=8)
    figure.savefig(path)
