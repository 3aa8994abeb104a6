# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The framing between clients, the supervisor and the guests' agent (scripts/guest/agent.c).

A channel carries one request: START, then the standard streams, then EXIT. An empty STDIN is the
end of input, and each other STDIN waits for TAKEN. CLOSE abandons the request.

A guest's output is limited by a window: the host answers every OUTPUT_CREDIT frames of it with
TAKEN. Its EXIT has " +" after the status if the command has left something running. After EXIT,
or in its place, the host sends CLEAN_UP. The agent kills what is left, answers CLEAN_UP with the
name of one such process if there was any, and then sends CLOSE.
"""

import enum
import os
import struct
from collections.abc import Iterable

HEADER = struct.Struct("<III")  # channel, kind, length of the payload
MAX_PAYLOAD = 256 * 1024
MAX_INPUT = 4096
OUTPUT_CREDIT = 16

# Exit statuses
NVMET_CYCLE = 3  # the only fault is that a known lock cycle has switched lockdep off
TIMED_OUT = 124
LOST = 255


class Kind(enum.IntEnum):
    HELLO = 0
    START = 1
    STDIN = 2
    TAKEN = 3
    STDOUT = 4
    STDERR = 5
    EXIT = 6
    CLOSE = 7
    CLEAN_UP = 8


def pack(channel: int, kind: Kind, payload: bytes = b"") -> bytes:
    return HEADER.pack(channel, kind, len(payload)) + payload


def join(words: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def split(payload: bytes) -> list[str]:
    return [os.fsdecode(word) for word in payload.split(b"\0")[:-1]]


def names_several(nodes: str) -> bool:
    """Whether a command for NODES takes no input, and has the node's name on each line."""
    return nodes.strip().lower() == "all" or "," in nodes
