# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Bring a lab up: build its parts, start its supervisor, and have that boot the guests."""

import asyncio
import os
import shutil
import traceback
from pathlib import Path

from . import LabError, client, disks, say
from .options import Options
from .supervisor import Supervisor
from .topology import Topology

MARK = "lab.log"


def claim(directory: Path) -> None:
    if len(bytes(directory)) > 80 or "," in str(directory):
        raise LabError(f"{directory} cannot hold sockets: it is too long or contains a comma")
    if client.connect(directory):
        raise LabError("a lab is up already; use `lab down`, or set VERBENA_LAB for a second")
    if (directory / MARK).exists():
        shutil.rmtree(directory)
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(directory.iterdir()):
        raise LabError(f"{directory} is not empty and was not a lab's")
    (directory / MARK).touch()


def start_supervisor(topology: Topology, owner: int) -> None:
    readable, writable = os.pipe()
    if os.fork():
        os.close(writable)
        os.read(readable, 1)
        os.close(readable)
        return
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(topology.directory / MARK, os.O_WRONLY | os.O_APPEND), 1)
        os.dup2(1, 2)
        # Hold none of the caller's pipes or locks.
        os.dup2(writable, 3)
        os.closerange(4, 1 << 20)
        asyncio.run(Supervisor(topology).serve(owner, lambda: os.close(3)))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def up(directory: Path, options: Options, owner: int) -> int:
    """Start a lab in DIRECTORY, which goes down at the latest when the process OWNER ends."""
    parts = disks.gather(options)
    claim(directory)
    disks.make_lab_disk(directory, options, parts)
    start_supervisor(Topology(directory, options, parts), owner)
    if options.gdb is not None:
        say(f"attach with: scripts/in-root gdb {parts.kernel.vmlinux} "
            f"-ex 'target remote {directory}/node{options.gdb}.gdb'")
    status = 1
    try:
        status = client.request(directory, "boot")
    finally:
        if status:
            client.request(directory, "down")
    return status
