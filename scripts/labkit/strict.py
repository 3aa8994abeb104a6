# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Strict mode in the lab: its options, and the reports that fail a run."""

import argparse
import asyncio
import json
import re
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import LabError
from .frames import Kind

if TYPE_CHECKING:
    from .adapter import Adapter
    from .channel import Channel
    from .node import Node
    from .options import Options

MAX_SEED = 2**32 - 1
# The status of `verbena reports` when there are some.
HAS_REPORTS = 3
STDOUT = "-"
GUEST_TIMEOUT = 60


def suppressions_file(name: str) -> list[str]:
    """The RULE[:FUNCTION] lines of a file, in which # starts a comment."""
    try:
        text = Path(name).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise argparse.ArgumentTypeError(f"cannot read '{name}': {error}") from None
    return [entry for line in text.splitlines() if (entry := line.partition("#")[0].strip())]


def json_target(name: str) -> str:
    return name if name == STDOUT else str(Path(name).resolve())


def settle(options: "Options") -> None:
    """Check the options against each other, and pick a seed if none was given."""
    if any(re.fullmatch(r"\s*strict\s*(=\s*(on)?\s*)?", option, re.IGNORECASE)
           for option in options.port_option):
        options.strict = True
    if not options.strict:
        if options.seed is not None or options.suppress or options.json:
            raise LabError("--seed, --suppress, --suppressions and --json go only with --strict")
        return
    if {"verbena", "local"}.isdisjoint(options.device):
        raise LabError("--strict needs --device verbena or local")
    if options.seed is None:
        options.seed = secrets.randbelow(MAX_SEED + 1)


def port_options(options: "Options") -> list[str]:
    if not options.strict:
        return []
    return ["strict=on", f"seed={options.seed}",
            *("suppress=" + entry.replace(",", ",,") for entry in options.suppress)]


class Collector:
    """Takes the reports from the adapters. Each of them fails one check."""

    def __init__(self, options: "Options") -> None:
        self.options = options
        self.reports: list[dict[str, Any]] = []

    async def take(self, owner: "Adapter | Node") -> list[dict[str, Any]]:
        output = {Kind.STDOUT: b"", Kind.STDERR: b""}

        def keep(kind: Kind, data: bytes) -> None:
            output[kind] += data

        if await owner.command(keep, "reports", "--clear", "--json") not in (0, HAS_REPORTS):
            raise LabError(f"cannot read {owner.name}'s reports: "
                           + output[Kind.STDERR].decode(errors="replace").strip())
        ports: list[dict[str, Any]] = json.loads(
            output[Kind.STDOUT].decode(errors="replace"))["ports"]
        return ports

    async def take_from_guest(self, node: "Node") -> list[dict[str, Any]]:
        try:
            async with asyncio.timeout(GUEST_TIMEOUT):
                ports = await self.take(node) if await node.runs_adapter() else []
        except TimeoutError:
            raise LabError(f"cannot read {node.name}'s reports: it does not answer") from None
        # Every node's links have the same names.
        return [port | {"name": f"{node.name}/{port['name']}"} for port in ports]

    async def check(self, client: "Channel", adapters: list["Adapter"], nodes: list["Node"]) -> int:
        if not self.options.strict:
            return 0
        ports = []
        for adapter in adapters:
            # An adapter that a test has killed has taken its reports with it.
            if adapter.running and "--port" in adapter.argv:
                ports += await self.take(adapter)
        for node in nodes:
            ports += await self.take_from_guest(node)
        new = [{"port": port["name"], **report}
               for port in ports for report in port["strict"]["reports"]]
        suppressed = sum(port["strict"]["suppressed"] for port in ports)
        unlisted = sum(port["strict"]["unlisted"] for port in ports)

        for report in new:
            client.complain(f"{report['port']}: {report['text'].rstrip()}")
        count = len(new) + unlisted
        client.complain(f"strict: {count or 'no'} report{'' if count == 1 else 's'}"
                        + (f", {unlisted} of them not shown" if unlisted else "")
                        + (f", {suppressed} suppressed" if suppressed else "")
                        + f", with --seed {self.options.seed}")
        self.reports += new
        self.write_json(client)
        return 1 if count else 0

    def write_json(self, client: "Channel") -> None:
        document = json.dumps({"seed": self.options.seed, "reports": self.reports})
        if self.options.json == STDOUT:
            client.print(document)
        elif self.options.json:
            Path(self.options.json).write_text(document + "\n")
