# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The host's side of lab-sync."""

import asyncio
from collections.abc import Iterable

from . import LabError


class Barrier:
    def __init__(self, members: Iterable[int]) -> None:
        self.members = set(members)
        self.waiting: dict[int, tuple[str, asyncio.Future[list[str]]]] = {}
        self.finished: set[int] = set()

    async def arrive(self, node: int, word: str) -> list[str]:
        """Wait for every member, and return their words in the order of their numbers."""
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

    def finish(self, node: int) -> None:
        """NODE's command has ended, so those that wait for it fail."""
        self.finished.add(node)
        self.settle()

    def excuse(self, node: int) -> None:
        """NODE was stopped on purpose, so the others go on without it."""
        self.members.discard(node)
        self.waiting.pop(node, None)
        self.settle()

    def settle(self) -> None:
        complete = self.members <= self.waiting.keys()
        if not complete and not self.finished:
            return
        waiting, self.waiting = self.waiting, {}
        for _, future in waiting.values():
            if future.done():
                continue
            if complete:
                future.set_result([waiting[node][0] for node in sorted(waiting)])
            else:
                future.set_exception(LabError(f"lab-sync: node{min(self.finished)} has finished"))
