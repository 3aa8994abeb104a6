# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A host process that belongs to a lab."""

import asyncio
import contextlib
import os
import signal
from pathlib import Path

from . import LabError


class Process:
    """NAME.pid is in the lab's directory while it runs, and its output goes to a log."""

    def __init__(self, name: str, argv: list[str], directory: Path, log: Path) -> None:
        self.name = name
        self.argv = argv
        self.pid_file = directory / f"{name}.pid"
        self.log = log
        self.child: asyncio.subprocess.Process | None = None  # None once we have killed it
        self.death_taken = False

    @property
    def running(self) -> bool:
        return self.child is not None and self.child.returncode is None

    async def start(self) -> None:
        if self.running:
            raise LabError(f"{self.name} is running already")
        self.death_taken = False
        with self.log.open("ab") as log:
            # It stays in our session, because the scheduler compares nice values only between
            # processes of the same session.
            self.child = await asyncio.create_subprocess_exec(
                "setpriv", "--pdeathsig", "KILL", *self.argv, stdin=asyncio.subprocess.DEVNULL,
                stdout=log, stderr=log, process_group=0)
        self.pid_file.write_text(f"{self.child.pid}\n")

    async def kill(self) -> None:
        """End the process and all that it started."""
        if self.child:
            child, self.child = self.child, None
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            await child.wait()
            self.pid_file.unlink(missing_ok=True)

    def take_death(self) -> str | None:
        """How the process died, unless we killed it. Each death is returned only once."""
        status = self.child and self.child.returncode
        if not status or self.death_taken:
            return None
        self.death_taken = True
        how = f"status {status}" if status > 0 else signal.Signals(-status).name
        hint = "; this machine may have run out of memory" if status == -signal.SIGKILL else ""
        return f"its process on the host died with {how}{hint}; see {self.log}"

    def last_words(self) -> str:
        lines = self.log.read_text(errors="replace").splitlines()
        return "\n".join([f"{self.name} has exited", *lines[-15:]])
