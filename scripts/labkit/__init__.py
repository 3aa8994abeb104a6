# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The lab: guests with RDMA devices, for users, the demo, the tests and the benchmarks."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent.parent


class LabError(Exception):
    """A failure that is explained to the user, with no traceback."""


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def enter_root(argv: list[str], packages: Sequence[str] = (),
               directories: Iterable[object] = ()) -> None:
    """Return only inside the Debian root; from outside, start again there as ARGV.

    DIRECTORIES are the host's even if they lie where the root has its own, as in /var.
    """
    setup = [str(SCRIPTS / "env/root"), "/cache", *packages]
    if "VERBENA_TREE" in os.environ and packages and subprocess.run(setup).returncode:
        raise LabError("could not install the packages")
    if "VERBENA_TREE" not in os.environ:
        os.environ["VERBENA_PACKAGES"] = " ".join(packages)
        os.environ["VERBENA_DIRECTORIES"] = "\n".join(map(str, directories))
        os.execv(SCRIPTS / "in-root", [str(SCRIPTS / "in-root"), *argv])
