# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Make one request of a running lab."""

import os
import select
import socket
import sys
from pathlib import Path

from . import LabError, frames
from .frames import Kind


def connect(directory: Path) -> socket.socket | None:
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.connect(str(directory / "lab.sock"))
    except (FileNotFoundError, ConnectionRefusedError):
        sock.close()
        return None
    return sock


def request(directory: Path, *words: str, forward_input: bool = False) -> int:
    """Send WORDS, copy the answer to our standard streams, and return its exit status."""
    sock = connect(directory)
    if not sock:
        raise LabError("no lab is up in this directory; start one with `lab up`")
    with sock:
        sock.sendall(frames.pack(0, Kind.START, frames.join(words)))
        may_send = forward_input
        while True:
            if sock not in select.select([sock, 0] if may_send else [sock], [], [])[0]:
                sock.sendall(frames.pack(0, Kind.STDIN, os.read(0, frames.MAX_INPUT)))
                may_send = False
                continue
            header = sock.recv(frames.HEADER.size, socket.MSG_WAITALL)
            if not header:
                raise LabError("the lab has gone down")
            _, kind, length = frames.HEADER.unpack(header)
            payload = sock.recv(length, socket.MSG_WAITALL) if length else b""
            if kind == Kind.EXIT:
                return int(payload)
            if kind == Kind.TAKEN:
                may_send = True
                continue
            stream = sys.stdout if kind == Kind.STDOUT else sys.stderr
            stream.buffer.write(payload)
            stream.buffer.flush()
