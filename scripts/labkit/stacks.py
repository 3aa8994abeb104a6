# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The user-space stacks of the commands that are running in a guest."""

import asyncio
import re

from . import LabError
from .node import Node

MAX_PROCESSES = 8
MAX_FRAMES = 24
MAX_LINES = 200  # of one process, which may have very many threads
TIMEOUT = 20  # for one process. A thread that is stuck in the kernel never stops for ptrace.


async def unwind(node: Node, pid: str) -> list[str]:
    # lab-tool runs Debian's eu-stack in any root, so the guest's own needs no debugger.
    output = bytearray()
    argv = ["lab-tool", "eu-stack", "--source", "--module", "-n", str(MAX_FRAMES), "-p", pid]
    try:
        await asyncio.wait_for(node.run(argv, lambda _, data: output.extend(data)), TIMEOUT)
    except TimeoutError:
        output += b"it does not stop to be looked at; the console log has the kernel's stacks\n"
    text = re.sub(r"(?m)^PID .*\n| 0x[0-9a-f]{16}", "", output.decode(errors="replace"))
    # Where there is a source line, it takes the place of the library's name.
    lines = re.sub(r" - \S*\n +", " at ", text).splitlines()
    return [f"  {line}" for line in lines[:MAX_LINES]]


async def describe(node: Node) -> str:
    lines = []
    try:
        processes = await asyncio.wait_for(node.ask("commands"), TIMEOUT)
        unwound = 0
        for process in processes:
            pid, function, name = process.split(" ", 2)
            state = "is running" if function == "0" else f"sleeps in the kernel's {function}"
            lines.append(f"process {pid} ({name}) {state}")
            # A shell that waits for its child has nothing to show, and nor has lab-sync.
            if function != "do_wait" and not name.startswith("lab-") and unwound < MAX_PROCESSES:
                lines += await unwind(node, pid)
                unwound += 1
    except (LabError, TimeoutError):
        lines.append("the guest does not answer")
    return "".join(f"{line}\n" for line in lines)
