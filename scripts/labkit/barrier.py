# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The host's side of lab-sync."""

import asyncio

from . import LabError


class Barrier:
    def __init__(self, nodes: int) -> None:
        self.nodes = nodes
        self.waiting: dict[int, tuple[str, asyncio.Future[list[str]]]] = {}
        self.absent: set[int] = set()

    async def arrive(self, node: int, word: str) -> list[str]:
        """Wait for every node, and return what each brought."""
        if node in self.waiting:
            raise LabError(f"node{node} is in lab-sync already")
        future: asyncio.Future[list[str]] = asyncio.get_running_loop().create_future()
        self.waiting[node] = word, future
        self.settle()
        try:
            return await future
        except asyncio.CancelledError:
            self.waiting.pop(node, None)
            raise

    def leave(self, node: int) -> None:
        """NODE's command has ended, so it will never arrive."""
        self.absent.add(node)
        self.settle()

    def settle(self) -> None:
        if len(self.waiting) < self.nodes and not self.absent:
            return
        waiting, self.waiting = self.waiting, {}
        for _, future in waiting.values():
            if future.done():
                continue
            if len(waiting) == self.nodes:
                future.set_result([waiting[node][0] for node in range(self.nodes)])
            else:
                future.set_exception(LabError(f"lab-sync: node{min(self.absent)} has finished"))
