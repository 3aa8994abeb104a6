# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Bring a lab up: build its parts, start its supervisor, and have that boot the guests."""

import asyncio
import dataclasses
import os
import shutil
import traceback
from pathlib import Path

from . import LabError, client, disks, kvm, say, systems, tools
from .options import Options
from .parts import gather
from .supervisor import Supervisor
from .topology import Topology

# The supervisor's log, which also marks a directory as a lab's and so as ours to remove.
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
    """Fork the supervisor, and return once it is listening."""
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
        # Close the caller's pipes and locks, or whoever waits for those would wait for the lab.
        os.dup2(writable, 3)
        os.closerange(4, 1 << 20)
        asyncio.run(Supervisor(topology).serve(owner, lambda: os.close(3)))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def up(directory: Path, options: Options, owner: int) -> int:
    """Start a lab in DIRECTORY, which goes down at the latest when the process OWNER ends."""
    system = systems.find(options)
    parts = gather(options)
    claim(directory)
    if parts.adapter:
        parts = dataclasses.replace(parts, adapter=tools.runnable(parts.adapter, directory))
    topology = Topology(directory, options, parts, system)
    disks.make_lab_disk(directory, options, parts.layer, topology.environment)
    say(kvm.describe())
    start_supervisor(topology, owner)
    if options.gdb is not None:
        say(f"attach with: gdb {parts.kernel.vmlinux} "
            f"-ex 'target remote {directory}/node{options.gdb}.gdb'")
    status = 1
    try:
        status = client.request(directory, "boot")
    finally:
        if status:
            client.request(directory, "down")
    return status
