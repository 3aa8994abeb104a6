# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Merge the output of several nodes into one stream, with the node's name on each line."""

from .channel import Sink
from .frames import Kind

# How much of an unfinished line is held back, so that other nodes' lines do not split it.
MAX_HELD = 64 * 1024


class MergedStream:
    """Standard output or standard error. A longer line than MAX_HELD is passed on in pieces."""

    def __init__(self, sink: Sink, kind: Kind) -> None:
        self.sink = sink
        self.kind = kind
        self.held: dict[str, bytearray] = {}
        self.unfinished: str | None = None  # the node whose line has been passed on in part

    def write(self, node: str, data: bytes) -> None:
        held = self.held.setdefault(node, bytearray())
        lines, newline, rest = data.rpartition(b"\n")
        if newline:
            self.emit(node, bytes(held) + lines + newline)
            held.clear()
        held += rest
        if len(held) > MAX_HELD:
            self.emit(node, bytes(held))
            held.clear()

    def close(self, node: str) -> None:
        if self.held.get(node) or self.unfinished == node:
            self.write(node, b"\n")

    def emit(self, node: str, text: bytes) -> None:
        prefix = f"[{node}] ".encode()
        if self.unfinished == node:
            start = b""
        elif self.unfinished:
            start = b"\n" + prefix
        else:
            start = prefix
        self.unfinished = None if text.endswith(b"\n") else node
        self.sink(self.kind, start + text[:-1].replace(b"\n", b"\n" + prefix) + text[-1:])


class MergedOutput:
    def __init__(self, sink: Sink) -> None:
        self.streams = {kind: MergedStream(sink, kind) for kind in (Kind.STDOUT, Kind.STDERR)}

    def sink_for(self, node: str) -> Sink:
        return lambda kind, data: self.streams[kind].write(node, data)

    def close(self, node: str) -> None:
        for stream in self.streams.values():
            stream.close(node)
