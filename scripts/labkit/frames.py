# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The framing between clients, the supervisor and the guests' agent (scripts/guest/agent.c).

A channel carries one request: START, then the standard streams, then EXIT. An empty STDIN is the
end of input, and each other STDIN waits for TAKEN. CLOSE abandons the request.
"""

import enum
import os
import struct
from collections.abc import Iterable

HEADER = struct.Struct("<III")  # channel, kind, length of the payload
MAX_PAYLOAD = 256 * 1024
MAX_INPUT = 4096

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


def pack(channel: int, kind: Kind, payload: bytes = b"") -> bytes:
    return HEADER.pack(channel, kind, len(payload)) + payload


def join(words: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def split(payload: bytes) -> list[str]:
    return [os.fsdecode(word) for word in payload.split(b"\0")[:-1]]
