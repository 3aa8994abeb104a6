# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Take the samples that a set of lines needs."""

import collections
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from lines import LABS, Line

PROGRAMS = Path("build/bench")
UCX_TESTS = {"ucx-rate": (64, 1_000_000), "ucx-1m": (1 << 20, 2000)}


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def output_of(*argv: str | Path, env: dict[str, str] | None = None) -> str:
    return subprocess.run(argv, env=env, check=True, text=True, stdout=subprocess.PIPE,
                          timeout=120).stdout


def ucx_sample(row: str) -> float:
    size, count = UCX_TESTS[row]
    output = output_of("mpirun", "--allow-run-as-root", "--mca", "btl", "^tcp", "-np", "2",
                       "ucx_perftest", "-t", "tag_bw", "-s", str(size), "-n", str(count),
                       "-w", str(count // 10), "-f", "-v", env={**os.environ, "UCX_TLS": "sm,self"})
    messages = float(re.findall(r"^ *\d.*,([\d.]+)$", output, re.M)[-1])
    return messages / 1e6 if row == "ucx-rate" else messages * size / 1e9


def host_sample(figure: str) -> float:
    row = figure.removeprefix("host:")
    if row in UCX_TESTS:
        return ucx_sample(row)
    return float(output_of(PROGRAMS / "verbena-bench", "-t", "100", row).split()[1])


def job_of(row: str) -> str:
    """The job in guest/rows.sh that gives a row."""
    family = row.split("-")[0]
    if family in ("nvme", "loop", "iser", "nfs", "kernel", "mpi"):
        return family
    return row.removesuffix("-p99").removesuffix("-worst")


def cpu_seconds(pids: list[str]) -> float:
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def lab_samples(lab: str, jobs: list[str], count: int) -> dict[str, list[float]]:
    """One boot of two guests. What is not a result goes to the lab's log."""
    samples = collections.defaultdict(list)
    idle_since = (0.0, 0.0)
    log_path = PROGRAMS / f"{lab}.log"
    argv = ["scripts/lab", "run", "--kernel", "latest", "--memory", "2G", *LABS[lab].split(),
            "--timeout", str(60 * len(jobs) * count), "--",
            "tools/testing/bench/guest/rows.sh", str(count), *jobs]
    if lab.endswith("-tap"):
        argv.insert(0, "tools/testing/bench/with-taps.sh")

    with subprocess.Popen(argv, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        with log_path.open("w") as log:
            for text in run.stdout or ():
                log.write(text)
                match text.split()[1:]:
                    case ["result", row, value]:
                        samples[f"{lab}:{row}"].append(float(value))
                    case ["idle-begins", *pids]:
                        idle_since = (cpu_seconds(pids), time.monotonic())
                    case ["idle-ends", *pids]:
                        samples[f"{lab}:idle"].append(100 * (cpu_seconds(pids) - idle_since[0]) /
                                                      (time.monotonic() - idle_since[1]))
                    case ["failed", job] if text.startswith("[node1]"):
                        progress(f"{job} failed on {lab}: see {log_path}")
    if run.returncode:
        progress(f"the lab failed on {lab}: see {log_path}")
    return samples


def measure(lines: list[Line], count: int) -> None:
    for line in lines:
        if line.on_host:
            progress(f"host: {line.label}")
            for _ in range(count):
                for figure in (*line.references, line.figure):
                    line.samples.setdefault(figure, []).append(host_sample(figure))

    in_guests = [line for line in lines if not line.on_host]
    figures = dict.fromkeys(figure for line in in_guests
                            for figure in (line.figure, *line.references))
    samples = {figure: [host_sample(figure) for _ in range(count)]
               for figure in figures if figure.startswith("host:")}
    for lab in LABS:
        jobs = list(dict.fromkeys(job_of(figure.removeprefix(f"{lab}:"))
                                  for figure in figures if figure.startswith(f"{lab}:")))
        if jobs:
            progress(f"{lab}: {' '.join(jobs)}")
            samples |= lab_samples(lab, jobs, count)
    for line in in_guests:
        line.samples = {figure: samples.get(figure, [])
                        for figure in (line.figure, *line.references)}
