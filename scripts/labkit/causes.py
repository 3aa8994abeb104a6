# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Name the common reasons why a command fails in a guest, where its own message would not."""

import os
import re
import signal
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

from .node import Node

CRASHES = (signal.SIGILL, signal.SIGTRAP, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE,
           signal.SIGSEGV)
MAX_PATHS = 200


def describe_status(status: int) -> str:
    """A shell and the agent both report death by a signal as 128 plus its number."""
    text = f"exited with status {status}"
    if status - 128 not in range(1, signal.SIGSYS + 1):
        return text
    cause = signal.Signals(status - 128)
    return f"{text}: {'it crashed with' if cause in CRASHES else 'it was ended by'} {cause.name}"


def named_paths(argv: Sequence[str]) -> list[str]:
    """The words that are files on the host, also within `sh -c TEXT` and --option=PATH."""
    words = [word for arg in argv for word in (arg, *re.split(r"""[\s=;&|<>()"']+""", arg))]
    return [word for word in list(dict.fromkeys(words))[:MAX_PATHS] if os.path.exists(word)]


def scripts_with_crlf(argv: Sequence[str]) -> Iterator[str]:
    for path in named_paths(argv):
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                line = file.readline(512)
            if line.endswith(b"\r\n") and (line.startswith(b"#!") or path.endswith(".sh")):
                yield (f"{path} has CRLF (Windows) line ends, which a shell cannot read; "
                       "convert it with dos2unix")


async def unshared_paths(node: Node, argv: Sequence[str]) -> AsyncIterator[str]:
    shares = node.topology.options.shares()
    targets = {Path(word).resolve() for word in named_paths(argv)}
    outside = [str(path) for path in sorted(targets) if not any(map(path.is_relative_to, shares))]
    for path in await node.ask("missing", *outside) if outside else []:
        directory = path if os.path.isdir(path) else os.path.dirname(path)
        yield f"{path} is not shared with the guests; add --share {directory}"


async def killed_by_the_kernel(node: Node) -> AsyncIterator[str]:
    """This also finds a child whose parent hid its exit status."""
    for text in await node.ask("kernel-log", "Killed process", "segfault at", "traps: "):
        for match in re.finditer(r"Killed process (\d+) \((.*?)\) ", text):
            yield (f"{node.name} ran out of memory, and its kernel killed {match[2]} (process "
                   f"{match[1]}); --memory is {node.topology.options.memory}M")
        for match in re.finditer(r";(?:traps: )?(.*)\[(\d+)\]:? ((?:segfault|trap|general) .*)",
                                 text):
            yield f"{node.name}: {match[1]} (process {match[2]}) crashed: {match[3]}"


async def explain(node: Node, argv: Sequence[str]) -> list[str]:
    """What may explain that ARGV has failed on NODE."""
    causes = list(scripts_with_crlf(argv))
    if node.agent:
        causes += [cause async for cause in unshared_paths(node, argv)]
        deaths = [cause async for cause in killed_by_the_kernel(node)]
        causes += [cause for cause in deaths if cause not in node.deaths_named]
        node.deaths_named.update(deaths)
    return causes
