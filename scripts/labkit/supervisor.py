# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The process that owns a lab's adapters and guests, and answers requests about them."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine

from . import LabError, frames, overview, partition
from .adapter import Adapter
from .barrier import Barrier
from .channel import Channel, read_frames
from .commands import Command
from .frames import Kind
from .health import Health
from .node import Node
from .postmortem import Postmortem
from .process import Process
from .topology import Topology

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
        self.health = Health(self.nodes, self.adapters)
        self.postmortem = Postmortem(topology, self.nodes, self.adapters, self.health,
                                     logs / "status.log")
        self.commands: list[Command] = []  # those under way, the latest last
        # For lab-sync between commands that were each started on one node.
        self.barrier = Barrier(range(self.options.nodes))
        self.tasks: set[asyncio.Task[None]] = set()
        self.finished = asyncio.Event()
        self.keep_logs = False
        # The requests that a guest may make too, with its `lab` command.
        self.actions: dict[str, Handler] = {
            "kill": self.kill, "start": self.start, "reboot": self.reboot, "plug": self.plug,
            "unplug": self.unplug, "partition": self.partition, "heal": self.heal,
            "status": self.status}

    def spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Start a task and keep a reference to it, since the event loop holds only a weak one."""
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
            "ctl": self.control, "qmp": self.qmp, "end-run": self.end_run, "down": self.down,
            **self.actions})
        async for _, kind, payload in read_frames(reader):
            channel.incoming.put_nowait((kind, payload))
        task.cancel()
        writer.close()

    def on_guest_call(self, node: Node, channel: Channel) -> None:
        async def sync(channel: Channel, *words: str) -> None:
            barriers = [command.barrier for command in self.commands
                        if command.barrier and node.number in command.barrier.members]
            barrier = barriers[-1] if barriers else self.barrier
            brought = await barrier.arrive(node.number, " ".join(words))
            if words:
                channel.print("\n".join(brought))

        async def control(channel: Channel, *args: str) -> int:
            return await self.control(channel, *args, adapter=self.topology.adapter_of(node.number))

        async def ssh(channel: Channel, name: str = "", *words: str) -> int:
            session = await self.node(name).start(["sh", "-c", " ".join(words)])
            caller = next((command for command in self.commands if command.runs_on(node)), None)
            try:
                return await session.relay(channel.send, channel)
            finally:
                # What it leaves running, as mpirun's helpers do, lasts as long as its caller.
                if session.left_something and caller and caller in self.commands:
                    caller.sessions.append(session)
                else:
                    session.close()

        async def login(channel: Channel) -> None:
            """Answer once the commands that may have made an ssh connection have all ended."""
            for command in list(self.commands):
                await command.ended.wait()

        async def act(channel: Channel, name: str = "", *args: str) -> int | None:
            if name not in self.actions:
                raise LabError(f"in a guest, the actions are {', '.join(self.actions)}")
            try:
                work = self.actions[name](channel, *args)
            except TypeError:
                raise LabError(f"wrong number of arguments for `lab {name}`") from None
            # A node that kills or reboots itself hangs up halfway.
            return await asyncio.shield(work)

        async def until_closed(task: asyncio.Task[None]) -> None:
            await channel.incoming.get()
            task.cancel()

        # Tasks start in order, so the request has taken its START before this looks for a CLOSE.
        self.spawn(until_closed(self.answer(channel, {
            "lab": act, "lab-sync": sync, "lab-ctl": control, "lab-ssh": ssh,
            "lab-login": login})))

    def node(self, name: str) -> Node:
        for node in self.nodes:
            if name.lower() in (node.name, str(node.number)):
                return node
        raise LabError(f"there is no node '{name}'; the nodes are 0 to {len(self.nodes) - 1}")

    def choose_nodes(self, names: str) -> list[Node]:
        """NAMES is `all`, which leaves out nodes that were killed, or a list with commas."""
        if names.strip().lower() == "all":
            nodes = [node for node in self.nodes if node.qemu.child]
            if not nodes:
                raise LabError("every node has been killed; `lab start NODE` starts one")
            return nodes
        nodes = list(dict.fromkeys(map(self.node, names.replace(",", " ").split() or [names])))
        for node in nodes:
            if not node.qemu.child:
                raise LabError(f"{node.name} has been killed; `lab start {node.number}` starts it")
        return nodes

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
        # What the adapter dropped while the guests were booting explains no later failure.
        await self.postmortem.new_failures()

    async def start(self, client: Channel, name: str) -> None:
        await self.process(name).start()
        if self.process(name) not in self.adapters:
            self.barrier.members.add(self.node(name).number)
            await self.node(name).ready()

    @contextlib.asynccontextmanager
    async def stopping(self, node: Node) -> AsyncIterator[None]:
        """NODE is stopped on purpose, so the commands on several nodes go on without it."""
        await self.health.read_briefly(node)
        for command in self.commands:
            if command.barrier:
                command.barrier.excuse(node.number)
        yield
        node.forget_guest()

    async def kill(self, client: Channel, name: str) -> None:
        process = self.process(name)
        if isinstance(process, Adapter):
            await self.health.read_adapter(process)
            await process.kill()
            return
        node = self.node(name)
        async with self.stopping(node):
            await process.kill()
        self.barrier.excuse(node.number)

    async def reboot(self, client: Channel, name: str) -> None:
        node = self.node(name)
        async with self.stopping(node):
            await node.qmp("system_reset", event="RESET")
        await node.ready()

    async def status(self, client: Channel, form: str = "") -> None:
        await asyncio.gather(*map(self.health.read_adapter, self.adapters),
                             *map(self.health.read_briefly, self.nodes))
        report = overview.gather(self.topology, self.nodes, self.adapters, self.health.traffic)
        client.print(json.dumps(report) if form == "--json" else overview.as_text(report))

    def lacks_traffic(self) -> bool:
        return self.options.require_rdma and not self.health.traffic.total.packets

    def show_traffic(self, client: Channel) -> None:
        verdict = "--require-rdma fails the run: " if self.lacks_traffic() else ""
        client.complain(f"{verdict}{self.health.traffic}")

    async def end_run(self, client: Channel, command_status: str) -> int:
        """The end of `lab run`. Returns its exit status."""
        status = await self.postmortem.check(client)
        status = int(command_status) or status
        if self.lacks_traffic():
            await self.postmortem.show_adapters(client)
            status = status or 1
        if status:
            self.keep_logs = True
            client.complain(f"the logs are in {self.postmortem.status_log.parent}")
        if self.options.keep:
            client.complain("the lab is still up; use `lab shell NODE`, and then `lab down`")
        else:
            await self.stop()
            self.finished.set()
        self.show_traffic(client)
        return status

    async def down(self, client: Channel) -> int:
        status = await self.postmortem.check(client)
        if self.options.require_rdma:
            self.show_traffic(client)
            status = status or (1 if self.lacks_traffic() else 0)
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

    async def execute(self, client: Channel, names: str, timeout: str, terminal: str,
                      *argv: str) -> int:
        nodes = self.choose_nodes(names)
        await asyncio.gather(*(node.ready() for node in nodes))
        command = Command(client, nodes, argv, self.postmortem)
        self.commands.append(command)
        try:
            return await command.run(0 if terminal else int(timeout or self.options.timeout),
                                     frames.names_several(names), terminal)
        finally:
            self.commands.remove(command)
            command.ended.set()

    async def control(self, client: Channel, *args: str, adapter: int = 0) -> int:
        if not self.adapters:
            raise LabError("this lab has no adapter, because no node has a Verbena device")
        if "restart" in args or "del" in args:
            await self.health.read_adapter(self.adapters[adapter])
        return await self.adapters[adapter].command(client.send, *args, reader=client)

    async def partition(self, client: Channel, *groups: str) -> None:
        await partition.split(self.topology, self.adapters, [
            [self.node(name).number for name in group.replace(",", " ").split() or [group]]
            for group in groups])

    async def heal(self, client: Channel) -> None:
        await partition.heal(self.adapters)

    async def qmp(self, client: Channel, name: str, command: str, arguments: str) -> None:
        try:
            client.print(json.dumps(await self.node(name).qmp(command, json.loads(arguments))))
        except json.JSONDecodeError as error:
            raise LabError(f"the arguments are not JSON: {error}") from None

    async def plug(self, client: Channel, name: str, rail: str = "0") -> None:
        node = self.node(name)
        if not rail.isdecimal():
            raise LabError(f"'{rail}' is not the number of a rail")
        await node.qmp("device_add", self.topology.device(node.number, int(rail)))

    async def unplug(self, client: Channel, name: str, rail: str = "0") -> None:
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
