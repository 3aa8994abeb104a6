# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One of a lab's adapters: `verbena serve`, and the commands that are run against it."""

import asyncio
import json
import os
from pathlib import Path
from typing import Any

from . import LabError
from .channel import Channel, Sink
from .frames import Kind
from .process import Process
from .topology import Topology

QUERY_TIMEOUT = 30


class Adapter(Process):
    def __init__(self, number: int, topology: Topology, logs: Path) -> None:
        super().__init__(f"adapter{number}", topology.adapter_command(number), topology.directory,
                         logs / f"adapter{number}.log")
        self.control = topology.control(number)

    async def start(self) -> None:
        await super().start()
        for _ in range(3000):
            if not self.running:
                raise LabError(self.last_words())
            # The adapter answers only once all its ports are listening.
            if self.control.exists() and not await self.command(lambda *_: None, "status"):
                return
            await asyncio.sleep(0.01)
        raise LabError(f"{self.name} does not answer on {self.control}")

    async def command(self, sink: Sink, *args: str, reader: Channel | None = None) -> int:
        """Run `verbena ARGS`, no faster than READER takes its output, and return its status."""
        child = await asyncio.create_subprocess_exec(
            self.argv[0], *args, stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.PIPE,
            env=os.environ | {"VERBENA_CONTROL": str(self.control)})

        async def copy(stream: asyncio.StreamReader | None, kind: Kind) -> None:
            while stream and (data := await stream.read(16384)):
                sink(kind, data)
                if reader:
                    await reader.drain()

        try:
            await asyncio.gather(copy(child.stdout, Kind.STDOUT), copy(child.stderr, Kind.STDERR))
            return await child.wait() & 0xff
        finally:
            if child.returncode is None:
                child.terminate()

    async def query(self, *args: str) -> str:
        """The output of `verbena ARGS`, or nothing if the adapter is down or does not answer."""
        output = bytearray()

        def collect(kind: Kind, data: bytes) -> None:
            if kind == Kind.STDOUT:
                output.extend(data)

        try:
            async with asyncio.timeout(QUERY_TIMEOUT):
                # Try again, since a request is lost if the engine is replaced meanwhile.
                while self.running:
                    output.clear()
                    if not await self.command(collect, *args):
                        return output.decode(errors="replace")
                    await asyncio.sleep(0.2)
        except TimeoutError:
            pass
        return ""

    async def status(self, *options: str) -> dict[str, Any] | None:
        text = await self.query("status", "--json", *options)
        return json.loads(text) if text else None
