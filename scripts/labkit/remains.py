# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Remove the directories of labs that were killed. Their processes died with their supervisors."""

import contextlib
import shutil
import time
from pathlib import Path

from . import client

# A directory with no socket holds a failed run's logs, or belongs to a lab that is being made.
LOG_LIFETIME = 7 * 24 * 3600
SETUP_LIFETIME = 600


def is_abandoned(directory: Path) -> bool:
    if (directory / "lab.sock").exists():
        sock = client.connect(directory)
        if sock:
            sock.close()
        return not sock
    only_logs = all(path.suffix != ".img" and not path.is_dir() for path in directory.iterdir())
    return time.time() - directory.stat().st_mtime > (LOG_LIFETIME if only_logs else SETUP_LIFETIME)


def clear(labs: Path) -> None:
    for mark in labs.glob("*/lab.log"):
        # Another lab may be clearing the same directory.
        with contextlib.suppress(OSError):
            if is_abandoned(mark.parent):
                shutil.rmtree(mark.parent)
