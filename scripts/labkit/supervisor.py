# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The process that owns a lab's adapters and guests, and answers requests about them."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine

from . import LabError, frames
from .adapter import Adapter
from .barrier import Barrier
from .channel import Channel, Prefixer, read_frames
from .frames import Kind
from .node import Node
from .postmortem import Postmortem
from .process import Process
from .topology import Topology

# How long the other nodes may go on once one has failed. They are usually waiting for it.
GRACE = 20

Handler = Callable[..., Awaitable[int | None]]


class Supervisor:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.options = topology.options
        self.directory = topology.directory
        logs = self.options.artifacts or self.directory
        self.adapters = [Adapter(number, topology, logs) for number in topology.adapters()]
        self.nodes = [Node(number, topology, logs, self.on_guest_call)
                      for number in range(self.options.nodes)]
        self.postmortem = Postmortem(topology, self.nodes, self.adapters, logs / "status.log")
        self.barrier = Barrier(self.options.nodes)
        self.tasks: set[asyncio.Task[None]] = set()
        self.finished = asyncio.Event()
        self.keep_logs = False

    def spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """The event loop alone would not keep a task from being collected."""
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    # Requests

    def answer(self, channel: Channel, handlers: dict[str, Handler]) -> asyncio.Task[None]:
        """Run the request that arrives on CHANNEL, until it ends or the task is cancelled."""
        async def work() -> None:
            name, *args = frames.split((await channel.incoming.get())[1]) or [""]
            status: int | None = frames.LOST
            try:
                if name not in handlers:
                    raise LabError(f"unknown request '{name}'")
                status = await handlers[name](channel, *args)
            except (LabError, OSError) as error:
                channel.complain(str(error))
                status = 1
            finally:
                channel.send(Kind.EXIT, str(status or 0).encode())

        return self.spawn(work())

    async def on_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        channel = Channel(writer)
        task = self.answer(channel, {
            "boot": self.boot, "exec": self.execute, "check": self.postmortem.check,
            "ctl": self.control, "qmp": self.qmp, "plug": self.plug, "unplug": self.unplug,
            "reboot": self.reboot, "kill": self.kill, "start": self.start, "down": self.down})
        async for _, kind, payload in read_frames(reader):
            channel.incoming.put_nowait((kind, payload))
        task.cancel()
        writer.close()

    def on_guest_call(self, node: Node, channel: Channel) -> None:
        async def sync(channel: Channel, *words: str) -> None:
            brought = await self.barrier.arrive(node.number, " ".join(words))
            if words:
                channel.print("\n".join(brought))

        async def control(channel: Channel, *args: str) -> int:
            return await self.control(channel, *args, adapter=self.topology.adapter_of(node.number))

        async def ssh(channel: Channel, name: str = "", *words: str) -> int:
            return await self.node(name).run(["sh", "-c", " ".join(words)], channel.send)

        async def until_closed(task: asyncio.Task[None]) -> None:
            await channel.incoming.get()
            task.cancel()

        # Tasks start in order, so the request has taken its START before this looks for a CLOSE.
        self.spawn(until_closed(
            self.answer(channel, {"lab-sync": sync, "lab-ctl": control, "lab-ssh": ssh})))

    def node(self, name: str) -> Node:
        for node in self.nodes:
            if name.lower() in (node.name, str(node.number)):
                return node
        raise LabError(f"there is no node '{name}'; the nodes are 0 to {len(self.nodes) - 1}")

    def process(self, name: str) -> Process:
        adapters = {adapter.name: adapter for adapter in self.adapters}
        return adapters.get(name) or self.node(name).qemu

    # Starting and stopping

    async def boot(self, client: Channel) -> None:
        self.postmortem.clear()
        try:
            for adapter in self.adapters:
                await adapter.start()
            for node in self.nodes:
                await node.listen()
                await node.qemu.start()
            if self.options.transport == "ib":
                # The subnet manager's first sweep should find every port.
                await asyncio.gather(*(node.link("--load") for node in self.nodes))
            await asyncio.gather(*(node.ready() for node in self.nodes))
        except LabError as error:
            client.complain(str(error))
            if not await self.postmortem.check(client):
                await self.postmortem.dump(client)
            raise LabError("the lab did not come up") from None

    async def start(self, client: Channel, name: str) -> None:
        await self.process(name).start()
        if self.process(name) not in self.adapters:
            await self.node(name).ready()

    async def kill(self, client: Channel, name: str) -> None:
        await self.process(name).kill()
        if self.process(name) not in self.adapters:
            self.node(name).forget_guest()

    async def reboot(self, client: Channel, name: str) -> None:
        node = self.node(name)
        await node.qmp("system_reset", event="RESET")
        node.forget_guest()
        await node.ready()

    async def down(self, client: Channel, keep_logs: str = "") -> int:
        status = await self.postmortem.check(client)
        self.keep_logs = bool(keep_logs)
        await self.stop()
        self.finished.set()
        return status

    async def stop(self) -> None:
        for process in [node.qemu for node in self.nodes] + self.adapters:
            await process.kill()
        for path in self.directory.glob("*"):
            if path.is_socket() or path.suffix == ".img":
                path.unlink()
        if self.options.artifacts or not (self.keep_logs or self.postmortem.dumped):
            shutil.rmtree(self.directory, ignore_errors=True)

    # Commands

    @contextlib.asynccontextmanager
    async def time_limit(self, client: Channel, seconds: int) -> AsyncIterator[None]:
        """Raise TimeoutError after SECONDS, but first take a dump of the guests as they hang."""
        async def expire() -> None:
            await asyncio.sleep(seconds)
            client.complain(f"timed out after {seconds} s")
            await self.postmortem.dump(client)
            limit.reschedule(0)

        async with asyncio.timeout(None) as limit:
            timer = asyncio.create_task(expire()) if seconds else None
            try:
                yield
            finally:
                if timer:
                    timer.cancel()

    async def execute(self, client: Channel, name: str, timeout: str, terminal: str,
                      *argv: str) -> int:
        nodes = self.nodes if name == "all" else [self.node(name)]
        await asyncio.gather(*(node.ready() for node in nodes))
        seconds = 0 if terminal else int(timeout or self.options.timeout)
        try:
            async with self.time_limit(client, seconds):
                if name == "all":
                    return await self.execute_everywhere(client, argv)
                return await nodes[0].run(argv, client.send, client, terminal)
        except TimeoutError:
            return frames.TIMED_OUT

    async def execute_everywhere(self, client: Channel, argv: tuple[str, ...]) -> int:
        """Returns the status of the first node to fail."""
        failures: list[int] = []

        async def run(node: Node) -> None:
            lines = Prefixer(client.send, f"[{node.name}] ")
            try:
                status = await node.run(argv, lines)
            finally:
                lines.flush()
            self.barrier.leave(node.number)
            if status:
                client.complain(f"{node.name} exited with status {status}")
                if not failures:
                    grace.reschedule(asyncio.get_running_loop().time() + GRACE)
                failures.append(status)

        try:
            async with asyncio.timeout(None) as grace:
                await asyncio.gather(*map(run, self.nodes))
        except TimeoutError:
            client.complain(f"stopped the nodes that were still running {GRACE} s later")
        finally:
            self.barrier.absent.clear()
        return failures[0] if failures else 0

    async def control(self, client: Channel, *args: str, adapter: int = 0) -> int:
        if not self.adapters:
            raise LabError("this lab has no adapter, because no node has a Verbena device")
        return await self.adapters[adapter].command(client.send, *args)

    async def qmp(self, client: Channel, name: str, command: str, arguments: str) -> None:
        try:
            client.print(json.dumps(await self.node(name).qmp(command, json.loads(arguments))))
        except json.JSONDecodeError as error:
            raise LabError(f"the arguments are not JSON: {error}") from None

    async def plug(self, client: Channel, name: str, rail: str) -> None:
        node = self.node(name)
        await node.qmp("device_add", self.topology.device(node.number, int(rail)))

    async def unplug(self, client: Channel, name: str, rail: str) -> None:
        await self.node(name).qmp("device_del", {"id": f"rdma{rail}"}, "DEVICE_DELETED")

    async def serve(self, owner: int, listening: Callable[[], None]) -> None:
        """Answer until told to go down, or until the process OWNER, if there is one, ends."""
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self.finished.set)
        if owner:
            loop.add_reader(os.pidfd_open(owner), self.finished.set)
        await asyncio.start_unix_server(self.on_client, self.directory / "lab.sock")
        listening()
        await self.finished.wait()
        await self.stop()
