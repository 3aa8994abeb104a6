# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The lab: guests with RDMA devices, for users, the demo, the tests and the benchmarks."""

import os
import sys
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent.parent
# Whether scripts/in-root started this process. Builds and tests run there; a user's lab does not.
IN_ROOT = "VERBENA_TREE" in os.environ


class LabError(Exception):
    """A failure that is explained to the user, with no traceback."""


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def enter_root(argv: list[str]) -> None:
    """Return only inside the Debian root; from outside, start again there as ARGV."""
    if not IN_ROOT:
        os.execv(SCRIPTS / "in-root", [str(SCRIPTS / "in-root"), *argv])
