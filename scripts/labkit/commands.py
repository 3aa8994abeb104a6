# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Run a user's command on one node or several, within its time, and clean up after it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from . import frames
from .barrier import Barrier
from .causes import describe_status
from .channel import Channel
from .node import Node, Session
from .output import MergedOutput
from .postmortem import Postmortem

# How long the other nodes may go on once one has failed. They are usually waiting for it.
GRACE = 20


class Command:
    def __init__(self, client: Channel, nodes: list[Node], argv: Sequence[str],
                 postmortem: Postmortem) -> None:
        self.client = client
        self.nodes = nodes
        self.argv = argv
        self.postmortem = postmortem
        self.barrier: Barrier | None = None  # for lab-sync, if it was started on several nodes
        self.sessions: list[Session] = []  # its own, and what its calls of lab-ssh have left
        self.ended = asyncio.Event()

    @contextlib.asynccontextmanager
    async def time_limit(self, seconds: int) -> AsyncIterator[None]:
        """Raise TimeoutError after SECONDS, but first look at the guests as they hang."""
        async def expire() -> None:
            await asyncio.sleep(seconds)
            self.client.complain(f"timed out after {seconds} s")
            try:
                await self.postmortem.command_hangs(self.client, self.nodes)
            finally:
                limit.reschedule(0)

        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        async with asyncio.timeout(None) as limit:
            timer = asyncio.create_task(expire()) if seconds else None
            try:
                yield
                # It ended while we were looking at it, which is too late.
                if timer and loop.time() > deadline:
                    await timer
                    raise TimeoutError
            finally:
                if timer:
                    timer.cancel()

    def runs_on(self, node: Node) -> bool:
        return any(session.node is node for session in self.sessions)

    async def start(self, node: Node, argv: Sequence[str], terminal: str = "") -> Session:
        session = await node.start(argv, terminal)
        self.sessions.append(session)
        return session

    async def run(self, seconds: int, merged: bool, terminal: str) -> int:
        """With MERGED, the output's lines name their nodes. Otherwise there is one node."""
        try:
            async with self.time_limit(seconds):
                status = await (self.run_merged() if merged else self.run_alone(terminal))
        except TimeoutError:
            status = frames.TIMED_OUT
        finally:
            while self.sessions:
                sessions, self.sessions = self.sessions, []
                await asyncio.gather(*(session.clean_up(self.client) for session in sessions))
        if status and not terminal:
            await self.postmortem.command_failed(self.client, self.nodes, self.argv)
        return status

    async def run_alone(self, terminal: str) -> int:
        session = await self.start(self.nodes[0], self.argv, terminal)
        status = await session.relay(self.client.send, self.client, forward_input=True)
        if status > 128 and status != frames.LOST and not terminal:
            self.client.complain(f"{self.nodes[0].name} {describe_status(status)}")
        return status

    async def run_merged(self) -> int:
        """Returns the status of the first node to fail."""
        barrier = self.barrier = Barrier(node.number for node in self.nodes)
        output = MergedOutput(self.client.send)
        failures: list[int] = []

        async def run(node: Node) -> None:
            session = await self.start(node, self.argv)
            try:
                status = await session.relay(output.sink_for(node.name), self.client)
            finally:
                output.close(node.name)
            if status == frames.LOST and node.number not in barrier.members:
                return
            barrier.finish(node.number)
            if status:
                self.client.complain(f"{node.name} {describe_status(status)}")
                if not failures:
                    grace.reschedule(asyncio.get_running_loop().time() + GRACE)
                failures.append(status)

        try:
            async with asyncio.timeout(None) as grace:
                await asyncio.gather(*map(run, self.nodes))
        except TimeoutError:
            self.client.complain(f"stopped the nodes that were still running {GRACE} s later")
        if not barrier.finished:
            self.client.complain("every node was stopped before its command had finished")
            return frames.LOST
        return failures[0] if failures else 0
