# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Judge a lab's faults, and show and keep the evidence after a failure."""

import asyncio
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from . import causes, frames, stacks, strict, traces
from .adapter import Adapter
from .channel import Channel
from .health import Health
from .node import Node
from .reports import headline, is_expected
from .topology import Topology

QUESTION_TIMEOUT = 15
MAX_QPS_SHOWN = 16
MAX_FAULTS_SHOWN = 20


def describe_failures(status: dict[str, Any]) -> Iterator[tuple[int, str]]:
    """The time and text of each failure that the adapter remembers, the oldest first."""
    for port in status["ports"] + status["uplinks"]:
        if "problem" in port:
            yield 0, f"{port['name']}: {port['problem']}"
        for failure in reversed(port["failures"]):
            qp = f" QP {failure['qpn']}" if "qpn" in failure else ""
            repeats = f" ({failure['repeats']} times)" if failure["repeats"] > 1 else ""
            yield failure["time"], f"{port['name']}{qp}: {failure['text']}{repeats}"


def describe_qps(port: dict[str, Any]) -> Iterator[str]:
    """A port's QPs, except for management's and IPoIB's. Those that wait come first."""
    qps = [qp for qp in port.get("qps", [])
           if not (qp["kernel"] and qp["type"] in ("SMI", "GSI", "UD"))]
    qps.sort(key=lambda qp: "waits_for" not in qp)
    for qp in qps[:MAX_QPS_SHOWN]:
        peer = f", to QP {qp['peer_qpn']}" if "peer_qpn" in qp else ""
        waits = f"waits for {qp['waits_for']}" if "waits_for" in qp else "has no work"
        yield f"{port['name']} QP {qp['qpn']} ({qp['type']}, {qp['state']}{peer}) {waits}"
    if len(qps) > MAX_QPS_SHOWN:
        yield f"{port['name']} has {len(qps) - MAX_QPS_SHOWN} more QPs, which status.log lists"


@dataclasses.dataclass
class Postmortem:
    topology: Topology
    nodes: list[Node]
    adapters: list[Adapter]
    health: Health
    status_log: Path
    dumped: bool = False
    failures_seen: set[tuple[int, str]] = dataclasses.field(default_factory=set)

    def __post_init__(self) -> None:
        self.strict = strict.Collector(self.topology.options)

    def clear(self) -> None:
        """Remove what an earlier lab left under the same names, which would pass for ours."""
        logs = [self.status_log, *(adapter.log for adapter in self.adapters)]
        for node in self.nodes:
            logs += [node.log, node.trace, node.stacks, node.qemu.log,
                     *node.log.parent.glob(f"{node.name}.core.*")]
        for log in logs:
            log.unlink(missing_ok=True)

    async def check(self, client: Channel, *allowed: str) -> int:
        """Fail if there has been a fault since the last check."""
        await self.health.read_all()
        expected = [*allowed, *self.topology.options.allow_log]
        faults = [fault for fault in self.health.take_faults()
                  if not is_expected(fault.text, expected)]
        for fault in faults[:MAX_FAULTS_SHOWN]:
            client.complain(f"{fault.source}: {headline(fault.text)}")
        for node in self.nodes:
            if node.log_error:
                client.complain(f"{node.log} is incomplete: {node.log_error}")
        has_reports = await self.strict.check(client, self.adapters, self.nodes)
        if not faults:
            return has_reports
        await self.dump(client)
        only_cycles = not has_reports and all(fault.is_nvmet_cycle for fault in faults)
        return frames.NVMET_CYCLE if only_cycles else 1

    def keep(self, client: Channel, path: Path, text: str, mode: str = "w") -> None:
        """A full disk must not hide the failure whose evidence this is."""
        try:
            with path.open(mode, errors="replace") as file:
                file.write(text)
        except OSError as error:
            client.complain(f"cannot write {path}: {error.strerror}")

    async def statuses(self, *options: str) -> list[dict[str, Any]]:
        """Of the adapters that answer, whether on the host or within guests."""
        answers = await asyncio.gather(
            *(adapter.status(*options) for adapter in self.adapters),
            *(asyncio.wait_for(node.local_status(), QUESTION_TIMEOUT) for node in self.nodes),
            return_exceptions=True)
        return [answer for answer in answers if isinstance(answer, dict)]

    async def new_failures(self) -> list[str]:
        """The adapters' failure lines that no earlier call has returned."""
        now = [line for status in await self.statuses() for line in describe_failures(status)]
        seen, self.failures_seen = self.failures_seen, set(now)
        return [text for time, text in now if (time, text) not in seen]

    async def show_adapters(self, client: Channel) -> None:
        for line in await self.new_failures():
            client.complain(f"adapter: {line}")
        for adapter in self.adapters:
            self.keep(client, self.status_log, await adapter.query("status", "--all"), "a")

    async def command_failed(self, client: Channel, nodes: Sequence[Node],
                             argv: Sequence[str]) -> None:
        found = await asyncio.gather(
            *(asyncio.wait_for(causes.explain(node, argv), QUESTION_TIMEOUT) for node in nodes),
            return_exceptions=True)
        for cause in dict.fromkeys(cause for some in found if isinstance(some, list)
                                   for cause in some):
            client.complain(cause)
        await self.show_adapters(client)

    async def show_stacks(self, client: Channel, node: Node) -> None:
        text = await stacks.describe(node)
        self.keep(client, node.stacks, text)
        for line in text.splitlines():
            client.complain(f"{node.name}: {line}")

    async def command_hangs(self, client: Channel, nodes: Sequence[Node]) -> None:
        """Show what the command is waiting for, while it still is."""
        for status in await self.statuses("--all"):
            for port in status["ports"]:
                for line in describe_qps(port):
                    client.complain(line)
        await asyncio.gather(*(self.show_stacks(client, node) for node in nodes))
        await self.dump(client)

    async def dump(self, client: Channel) -> None:
        """Save the state of the adapters and of the kernels."""
        self.dumped = True
        await self.show_adapters(client)
        await asyncio.gather(*(asyncio.wait_for(node.show_blocked_tasks(), QUESTION_TIMEOUT)
                               for node in self.nodes), return_exceptions=True)
        for node in self.nodes:
            if node.log.is_file():
                self.keep(client, node.trace, await asyncio.to_thread(
                    traces.decode, node.log.read_text(errors="replace"), self.topology.parts))
                client.complain(f"console log: {node.log} (with source lines: {node.trace.name})")
