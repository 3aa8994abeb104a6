# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The supervisor's end of a channel, to a client or to a guest."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from . import frames
from .frames import Kind

Sink = Callable[[Kind, bytes], None]


class Channel:
    def __init__(self, writer: asyncio.StreamWriter, number: int = 0) -> None:
        self.writer = writer
        self.number = number
        self.incoming: asyncio.Queue[tuple[Kind, bytes]] = asyncio.Queue()

    def send(self, kind: Kind, payload: bytes = b"") -> None:
        if not self.writer.is_closing():
            self.writer.write(frames.pack(self.number, kind, payload))

    async def drain(self) -> None:
        """Wait until the other end has read most of what was sent."""
        with contextlib.suppress(ConnectionError):
            await self.writer.drain()

    def print(self, text: str, kind: Kind = Kind.STDOUT) -> None:
        self.send(kind, f"{text}\n".encode(errors="replace"))

    def complain(self, text: str) -> None:
        self.print(f"lab: {text}", Kind.STDERR)


async def read_frames(reader: asyncio.StreamReader) -> AsyncIterator[tuple[int, Kind, bytes]]:
    """Frames until the peer goes away or sends a malformed one."""
    try:
        while True:
            header = await reader.readexactly(frames.HEADER.size)
            number, kind, length = frames.HEADER.unpack(header)
            if length > frames.MAX_PAYLOAD:
                return
            yield number, Kind(kind), await reader.readexactly(length)
    except (asyncio.IncompleteReadError, ConnectionError, ValueError):
        return
