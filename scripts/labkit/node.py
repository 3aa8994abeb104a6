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
CLEAN_UP_TIMEOUT = 30
BUSYBOX = "/usr/local/libexec/lab/busybox"
MAX_CONSOLE_LINE = 64 * 1024


class Session:
    """A command in a guest, from its start until what it left running has been killed."""

    def __init__(self, node: "Node", channel: Channel) -> None:
        self.node = node
        self.channel = channel
        self.exited = False
        self.left_something = False  # running, when it exited

    async def relay(self, sink: Sink, client: Channel | None = None,
                    forward_input: bool = False) -> int:
        """Give the output to SINK, no faster than CLIENT reads, and return the exit status."""
        async def feed() -> None:
            while client and forward_input:
                self.channel.send(*await client.incoming.get())
            self.channel.send(Kind.STDIN)

        feeder = asyncio.create_task(feed())
        unacknowledged = 0
        try:
            while True:
                kind, payload = await self.channel.incoming.get()
                if kind == Kind.EXIT:
                    self.exited = True
                    status, _, left = payload.partition(b" ")
                    self.left_something = bool(left)
                    return int(status)
                if kind == Kind.CLOSE:
                    message = f"lab: {self.node.name} went down under the command\n"
                    sink(Kind.STDERR, message.encode())
                    return frames.LOST
                sink(kind, payload)
                if kind != Kind.TAKEN:
                    unacknowledged += 1
                if unacknowledged == frames.OUTPUT_CREDIT:
                    if client:
                        await client.drain()
                    self.channel.send(Kind.TAKEN)
                    unacknowledged = 0
        finally:
            feeder.cancel()

    async def clean_up(self, client: Channel) -> None:
        """Kill all that is left of the command, and wait until it has gone."""
        channel = self.channel
        channel.send(Kind.CLEAN_UP)
        try:
            async with asyncio.timeout(CLEAN_UP_TIMEOUT):
                while channel.number in self.node.channels or not channel.incoming.empty():
                    kind, payload = await channel.incoming.get()
                    if kind == Kind.STDERR:
                        client.send(kind, payload)
                    elif kind == Kind.CLEAN_UP and self.exited:
                        client.complain(f"{self.node.name}: killed what the command left running "
                                        f"({payload.decode(errors='replace')}); "
                                        "what is started with lab-daemon stays")
        except TimeoutError:
            client.complain(f"{self.node.name} does not answer; the command may still be running")
        finally:
            self.close()

    def close(self) -> None:
        """The agent cleans up after this too, but nobody waits for it."""
        if self.node.channels.pop(self.channel.number, None):
            self.channel.send(Kind.CLOSE)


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
        self.stacks = logs / f"{self.name}.stacks"
        self.log_error: str | None = None
        self.deaths_named: set[str] = set()  # of its programs, so that each is told once
        self.boots = 0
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
        await asyncio.start_unix_server(self.read_console, f"{self.prefix}.console")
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
        rest = b""
        while data := await reader.read(MAX_CONSOLE_LINE):
            *lines, rest = (rest + data).split(b"\n")
            if len(rest) > MAX_CONSOLE_LINE:
                lines.append(rest)
                rest = b""
            self.take_console_lines([line.decode(errors="replace").rstrip() for line in lines])
        if rest:
            self.take_console_lines([rest.decode(errors="replace")])

    def take_console_lines(self, lines: list[str]) -> None:
        """Reports are judged from memory, so a log that cannot be written hides none."""
        for line in lines:
            self.reports.feed(line)
            if "end Kernel panic" in line:
                self.forget_guest()
                self.panicked = True
        if not lines:
            return
        try:
            with self.log.open("a") as log:
                print(*lines, sep="\n", file=log)
        except OSError as error:
            self.log_error = error.strerror

    async def read_agent(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async for number, kind, payload in read_frames(reader):
            if kind == Kind.HELLO:
                self.forget_guest()
                self.agent = writer
                self.boots += 1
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

    async def start(self, argv: Sequence[str], terminal: str = "") -> Session:
        """Start ARGV, on a terminal of "ROWS COLUMNS" if one is given."""
        start = frames.join([terminal, str(Path.cwd()), *self.topology.environment(self.number),
                             "", *argv])
        if len(start) > frames.MAX_PAYLOAD:
            raise LabError(f"the command is longer than {frames.MAX_PAYLOAD} bytes")
        channel = Channel(await self.booted(), next(self.numbers))
        self.channels[channel.number] = channel
        channel.send(Kind.START, start)
        return Session(self, channel)

    async def run(self, argv: Sequence[str], sink: Sink) -> int:
        """Run one of the lab's own commands."""
        session = await self.start(argv)
        try:
            return await session.relay(sink)
        finally:
            session.close()

    async def ask(self, *question: str) -> list[str]:
        """The parts of the agent's answer to one of the questions in scripts/guest/inspect.c."""
        answer = bytearray()
        if not self.agent or await self.run(["lab-agent", *question],
                                            lambda _, data: answer.extend(data)):
            raise LabError(f"{self.name} is down")
        text = answer.decode(errors="replace")
        return text.removesuffix("\0").split("\0") if text else []

    async def run_in_debian(self, argv: Sequence[str], sink: Sink) -> int:
        return await self.run([BUSYBOX, "chroot", "/run/lab/system", *argv], sink)

    async def runs_adapter(self) -> bool:
        """Whether this guest has --device local, and the adapter within it is running."""
        if self.topology.options.device_of(self.number) != "local" or not self.agent:
            return False
        return not await self.run_in_debian(["/usr/local/bin/lab-service", "is-running"],
                                            lambda *_: None)

    async def command(self, sink: Sink, *args: str) -> int:
        """Run `verbena ARGS` against the adapter within this guest."""
        return await self.run_in_debian(["/usr/local/bin/verbena", *args], sink)

    async def local_status(self) -> dict[str, Any] | None:
        if not await self.runs_adapter():
            return None
        output = bytearray()
        failed = await self.command(lambda _, data: output.extend(data),
                                    "status", "--json", "--all")
        return None if failed else json.loads(output)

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
