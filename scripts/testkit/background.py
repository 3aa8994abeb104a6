# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Work that needs only CPU time, done with what the tests in the labs leave."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from labkit import SCRIPTS, LabError


class Background:
    """Runs shell commands one after another, at idle priority."""

    def __init__(self, commands: Sequence[str]) -> None:
        self.commands = list(commands)
        self.directory = tempfile.TemporaryDirectory(prefix="verbena-background.")
        script = "".join(f"({command}) >{shlex.quote(str(self.file(command, 'log')))} 2>&1\n"
                         f"echo $? >{shlex.quote(str(self.file(command, 'status')))}\n"
                         for command in commands)
        self.child = subprocess.Popen([SCRIPTS / "when-idle", "sh", "-c", script],
                                      stdin=subprocess.DEVNULL, start_new_session=True)

    def file(self, command: str, suffix: str) -> Path:
        return Path(self.directory.name, f"{self.commands.index(command)}.{suffix}")

    def result(self, command: str, timeout: int) -> tuple[int, str]:
        """Wait until all the commands have ended. Returns the status and output of COMMAND."""
        try:
            self.child.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
        if not self.file(command, "status").exists():
            raise LabError(f"the background did not finish '{command}' in time")
        return (int(self.file(command, "status").read_text()),
                self.file(command, "log").read_text(errors="replace"))

    def kill(self) -> None:
        if self.child.poll() is None:
            os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()

    def close(self) -> None:
        self.kill()
        self.directory.cleanup()
