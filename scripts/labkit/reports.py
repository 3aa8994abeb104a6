# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Pick warnings, oopses, and sanitizer and lockdep reports out of a kernel's console."""

import re

HEADLINE = re.compile(r"\] (WARNING: |BUG: |kernel BUG|Oops|Kernel panic|UBSAN: "
                      r"|INFO: .*(lock|key)|rcu: INFO: |kmemleak: \d+ new|BUG \S+ \()")
MAX_LINES = 400


class Reports:
    def __init__(self) -> None:
        self.pending: list[list[str]] = []

    def feed(self, line: str) -> None:
        if HEADLINE.search(line):
            self.pending.append([])
        if self.pending and len(self.pending[-1]) < MAX_LINES:
            self.pending[-1].append(line)

    def take(self) -> list[list[str]]:
        """The reports since the last call, each from its headline on."""
        taken, self.pending = self.pending, []
        return taken


def is_nvmet_cycle(report: list[str]) -> bool:
    """Stock nvmet-rdma takes two locks in either order if a command beats ESTABLISHED."""
    chain = "\n".join(report).partition("stack backtrace:")[0]
    return ("circular locking" in report[0] and "nvmet_config_sem" in chain
            and "nvmet_rdma_cm_handler" in chain and "nvmet_rdma_disable_port" in chain
            and "[verbena" not in chain)
