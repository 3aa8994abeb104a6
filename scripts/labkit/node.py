# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One guest: its QEMU, its console, and the agent that runs commands in it."""

import asyncio
import itertools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import LabError, frames
from .channel import Channel, Sink, read_frames
from .frames import Kind
from .process import Process
from .reports import Reports
from .topology import Topology

BOOT_TIMEOUT = 240


class Node:
    def __init__(self, number: int, topology: Topology, logs: Path,
                 on_call: Callable[["Node", Channel], None]) -> None:
        self.number = number
        self.name = f"node{number}"
        self.topology = topology
        self.on_call = on_call
        self.prefix = topology.directory / self.name
        self.log = logs / f"{self.name}.log"
        self.trace = logs / f"{self.name}.trace"
        self.qemu = Process(self.name, topology.qemu_command(number), topology.directory,
                            logs / f"{self.name}.qemu.log")
        self.reports = Reports()
        self.console: asyncio.StreamWriter | None = None
        self.agent: asyncio.StreamWriter | None = None  # None until the guest has booted
        self.panicked = False
        self.linked = False
        self.link_lock = asyncio.Lock()
        self.channels: dict[int, Channel] = {}
        self.numbers = itertools.count(1)

    async def listen(self) -> None:
        await asyncio.start_unix_server(self.read_console, f"{self.prefix}.console", limit=1 << 24)
        await asyncio.start_unix_server(self.read_agent, f"{self.prefix}.agent")

    def forget_guest(self) -> None:
        self.agent = None
        self.linked = self.panicked = False
        for channel in self.channels.values():
            channel.incoming.put_nowait((Kind.CLOSE, b""))
        self.channels.clear()

    async def read_console(self, reader: asyncio.StreamReader,
                           writer: asyncio.StreamWriter) -> None:
        self.console = writer
        with self.log.open("a", buffering=1) as log:
            async for raw in reader:
                line = raw.decode(errors="replace").rstrip()
                print(line, file=log)
                self.reports.feed(line)
                if "end Kernel panic" in line:
                    self.forget_guest()
                    self.panicked = True

    async def read_agent(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async for number, kind, payload in read_frames(reader):
            if kind == Kind.HELLO:
                self.forget_guest()
                self.agent = writer
                continue
            if kind == Kind.START:
                self.channels[number] = Channel(writer, number)
                self.on_call(self, self.channels[number])
            if number in self.channels:
                self.channels[number].incoming.put_nowait((kind, payload))
            if kind == Kind.CLOSE:
                self.channels.pop(number, None)
        self.forget_guest()

    async def booted(self) -> asyncio.StreamWriter:
        for _ in range(BOOT_TIMEOUT * 50):
            if self.agent:
                return self.agent
            if not self.qemu.running:
                raise LabError(self.qemu.last_words())
            if self.panicked:
                raise LabError(f"the kernel of {self.name} has panicked")
            await asyncio.sleep(0.02)
        raise LabError(f"{self.name} did not boot in {BOOT_TIMEOUT} s")

    async def link(self, *args: str) -> None:
        await self.booted()
        options = self.topology.options
        if options.no_link or options.device_of(self.number) == "none":
            return
        output = bytearray()
        if await self.run(["lab-link", *args], lambda _, data: output.extend(data)):
            raise LabError(f"{self.name} has no link:\n{output.decode(errors='replace').rstrip()}")

    async def ready(self) -> None:
        """Wait for the guest, and bring its devices up if it has booted since we last did."""
        async with self.link_lock:
            if not self.linked:
                await self.link()
                self.linked = True

    async def run(self, argv: Sequence[str], sink: Sink, source: Channel | None = None,
                  terminal: str = "") -> int:
        """Run ARGV with input from SOURCE, on a terminal of "ROWS COLUMNS" if one is given."""
        start = frames.join([terminal, str(Path.cwd()), *self.topology.environment(self.number),
                             "", *argv])
        if len(start) > frames.MAX_PAYLOAD:
            raise LabError(f"the command is longer than {frames.MAX_PAYLOAD} bytes")
        channel = Channel(await self.booted(), next(self.numbers))
        self.channels[channel.number] = channel

        async def feed() -> None:
            while source:
                channel.send(*await source.incoming.get())
            channel.send(Kind.STDIN)

        channel.send(Kind.START, start)
        feeder = asyncio.create_task(feed())
        try:
            while True:
                kind, payload = await channel.incoming.get()
                if kind == Kind.EXIT:
                    return int(payload)
                if kind == Kind.CLOSE:
                    sink(Kind.STDERR, f"lab: {self.name} went down under the command\n".encode())
                    return frames.LOST
                sink(kind, payload)
        finally:
            feeder.cancel()
            if self.channels.pop(channel.number, None):
                channel.send(Kind.CLOSE)

    async def qmp(self, command: str, arguments: object = None, event: str = "") -> Any:
        """Run a QMP command, wait for EVENT if one is named, and return the command's result."""
        if not self.qemu.running:
            raise LabError(self.qemu.last_words())
        reader, writer = await asyncio.open_unix_connection(f"{self.prefix}.qmp", limit=1 << 24)
        try:
            writer.write(json.dumps({"execute": "qmp_capabilities"}).encode() + json.dumps(
                {"execute": command, "arguments": arguments or {}, "id": 1}).encode())
            reply: dict[str, Any] = {}
            async for line in reader:
                message = json.loads(line)
                if "error" in message:
                    raise LabError(f"{self.name}: {command}: {message['error']['desc']}")
                if "id" in message:
                    reply = message
                if message.get("event") == event:
                    event = ""
                if reply and not event:
                    return reply["return"]
        finally:
            writer.close()
        await asyncio.sleep(0.2)
        raise LabError(self.qemu.last_words())

    async def show_blocked_tasks(self) -> None:
        """Have SysRq write the blocked tasks and the CPUs' stacks to the console."""
        for key in b"8", b"w", b"l", b"5":
            if self.console and self.agent:
                await self.qmp("chardev-send-break", {"id": "console"})
                await asyncio.sleep(0.1)
                self.console.write(key)
                await asyncio.sleep(0.4)
