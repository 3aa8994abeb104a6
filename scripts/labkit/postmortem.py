# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Judge what the kernels have logged, and collect the evidence after a failure."""

import asyncio
import dataclasses
import re
from pathlib import Path

from . import traces
from .adapter import Adapter
from .channel import Channel
from .frames import Kind
from .node import Node
from .reports import is_nvmet_cycle
from .topology import Topology


@dataclasses.dataclass
class Postmortem:
    topology: Topology
    nodes: list[Node]
    adapters: list[Adapter]
    status_log: Path
    dumped: bool = False

    def clear(self) -> None:
        """Remove what an earlier lab left under the same names, which would pass for ours."""
        logs = [self.status_log, *(adapter.log for adapter in self.adapters)]
        for node in self.nodes:
            logs += [node.log, node.trace, node.qemu.log,
                     *node.log.parent.glob(f"{node.name}.core.*")]
        for log in logs:
            log.unlink(missing_ok=True)

    async def check(self, client: Channel, *allowed: str) -> int:
        """Fail if a kernel has logged a report since the last check."""
        expected = [*allowed, *self.topology.options.allow_log]
        status = 0
        for node in self.nodes:
            for report in node.reports.take():
                if is_nvmet_cycle(report):
                    client.complain(f"{node.name}: ignoring nvmet-rdma's own lock cycle; "
                                    "lockdep is now off")
                elif not any(re.search(pattern, report[0]) for pattern in expected):
                    client.complain(f"{node.name} logged: {report[0]}")
                    status = 1
        if status:
            await self.dump(client)
        return status

    async def dump(self, client: Channel) -> None:
        self.dumped = True
        with self.status_log.open("ab") as file:
            def record(_: Kind, data: bytes) -> None:
                file.write(data)

            await asyncio.gather(*(asyncio.wait_for(job, 10) for job in [
                *(node.show_blocked_tasks() for node in self.nodes),
                *(adapter.command(record, "status") for adapter in self.adapters)]),
                return_exceptions=True)
        for node in self.nodes:
            if node.log.exists():
                node.trace.write_text(await asyncio.to_thread(
                    traces.decode, node.log.read_text(errors="replace"), self.topology.parts))
                client.complain(f"console log: {node.log} (with source lines: {node.trace.name})")
