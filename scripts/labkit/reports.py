# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Pick warnings, oopses, and sanitizer and lockdep reports out of a kernel's console."""

import re
from collections.abc import Iterable

HEADLINE = re.compile(r"\] (WARNING: |BUG: |kernel BUG|Oops|Kernel panic|UBSAN: "
                      r"|INFO: .*(lock|key)|rcu: INFO: |kmemleak: \d+ new|BUG \S+ \("
                      # These checkers have given up, and will report nothing more.
                      r"|DMA-API: .*disabl|kmemleak: Cannot allocate)")
TIMED_LINE = re.compile(r"\[ *(\d+\.\d+)\](?:\[ *\w+\])? (.*)")
LAST_LINE = "---[ end trace"
MAX_LINES = 400
MAX_LINE_LENGTH = 1024
MAX_REPORTS = 2000


def message_of_warning(previous: str, line: str) -> str | None:
    """The text of the PREVIOUS line, if it can be the message of the WARN() that LINE reports."""
    before, after = TIMED_LINE.match(previous), TIMED_LINE.match(line)
    if not before or not after or not re.match(r"WARNING: .*at ", after[2]) or "---[" in before[2]:
        return None
    return before[2] if float(after[1]) - float(before[1]) < 1 else None


class Reports:
    """A report is the text from its headline to the end of its trace.

    WARN() prints its message just before the headline. That is added to the headline in brackets.
    """

    def __init__(self) -> None:
        self.pending: list[list[str]] = []
        self.current: list[str] | None = None
        self.count = 0
        self.previous = ""

    def feed(self, line: str) -> None:
        previous, self.previous = self.previous, line
        if HEADLINE.search(line):
            if message := message_of_warning(previous, line):
                line += f" ({message})"
            self.count += 1
            self.current = None
            if len(self.pending) < MAX_REPORTS:
                self.current = []
                self.pending.append(self.current)
            elif len(self.pending) == MAX_REPORTS:
                self.pending.append([f"more than {MAX_REPORTS} reports"])
        if self.current is not None:
            self.current.append(line[:MAX_LINE_LENGTH])
            if LAST_LINE in line or len(self.current) == MAX_LINES:
                self.current = None

    def take(self) -> list[str]:
        """The reports since the last call."""
        taken, self.pending = self.pending, []
        return ["\n".join(lines) for lines in taken]


def headline(report: str) -> str:
    return report.partition("\n")[0]


def is_expected(report: str, patterns: Iterable[str]) -> bool:
    """A match has to start in the headline, but may go on into the stack trace."""
    matches = (re.search(pattern, report, re.M) for pattern in patterns)
    return any(match and match.start() <= len(headline(report)) for match in matches)


def is_nvmet_cycle(report: str) -> bool:
    """Stock nvmet-rdma takes two locks in either order if a command beats ESTABLISHED."""
    chain = report.partition("stack backtrace:")[0]
    return ("circular locking" in headline(report) and "nvmet_config_sem" in chain
            and "nvmet_rdma_cm_handler" in chain and "nvmet_rdma_disable_port" in chain
            and "[verbena" not in chain)
