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


def receive(sock: socket.socket, length: int) -> bytes:
    """Exactly LENGTH bytes. Even MSG_WAITALL returns fewer if we are stopped and continued."""
    data = bytearray()
    while len(data) < length:
        chunk = sock.recv(length - len(data))
        if not chunk:
            raise LabError("the lab has gone down")
        data += chunk
    return bytes(data)


def write_all(fd: int, data: bytes) -> None:
    """A stop signal can cut a write short too, and FD may be non-blocking."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(fd, rest):]
        except BlockingIOError:
            select.select([], [fd], [])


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
            _, kind, length = frames.HEADER.unpack(receive(sock, frames.HEADER.size))
            payload = receive(sock, length)
            if kind == Kind.EXIT:
                return int(payload)
            if kind == Kind.TAKEN:
                may_send = True
                continue
            write_all((sys.stdout if kind == Kind.STDOUT else sys.stderr).fileno(), payload)
