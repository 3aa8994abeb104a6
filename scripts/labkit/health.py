# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Find the faults that fail a run even if its command passed, and read the traffic counters.

Some of this is lost when a guest or an adapter stops, so it is also read just before that.
"""

import asyncio
import contextlib
import dataclasses
import re
from collections.abc import Hashable, Iterable
from typing import Any

from . import LabError, providers
from .adapter import Adapter
from .node import Node
from .reports import is_nvmet_cycle
from .traffic import Amount, Traffic

ANSWER_TIMEOUT = 60
# For a guest that is about to be killed: it may be hung, and the kill should not wait long.
BRIEF_TIMEOUT = 5

# In /proc/sys/kernel/tainted: a bad page, an oops, a warning.
TAINTED_BY_A_REPORT = 1 << 5 | 1 << 7 | 1 << 9
LOCKDEP_OFF = "lockdep is off, so this kernel no longer reports locking errors"
NVMET_CYCLE = "stock nvmet-rdma's own lock cycle"


@dataclasses.dataclass(frozen=True)
class Fault:
    source: str  # such as "node0 logged"
    text: str  # what --allow-log is matched against

    @property
    def is_nvmet_cycle(self) -> bool:
        return self.text.startswith(LOCKDEP_OFF) and self.text.endswith(NVMET_CYCLE)


class Health:
    def __init__(self, nodes: list[Node], adapters: list[Adapter]) -> None:
        self.nodes = nodes
        self.adapters = adapters
        self.traffic = Traffic()
        self.faults: list[Fault] = []
        self.crashes_seen: dict[Hashable, int] = {}  # by keeper
        self.nvmet_cycles: set[tuple[str, int]] = set()  # node and boot
        self.providers = providers.Watch()

    async def read_adapter(self, adapter: Adapter) -> None:
        status = await adapter.status()
        if not status:
            if adapter.running:
                self.faults.append(Fault(adapter.name, "the adapter does not answer"))
            return
        self.take_status(adapter.name, status)

    def take_status(self, name: str, status: dict[str, Any], node: Node | None = None) -> None:
        """STATUS is of an adapter on the host, or of one that runs within NODE."""
        place = (name, node.boots if node else 0)
        for port in status["ports"]:
            delivered = port["delivered"]
            self.traffic.record(name if node else port["name"],
                                (place, status["engine_pid"], port["name"]),
                                Amount(delivered["packets"], delivered["bytes"]))
        keeper = (place, status["keeper_pid"])
        if status["crashes"] > self.crashes_seen.get(keeper, 0):
            self.faults.append(Fault(name, status["last_crash"]))
        self.crashes_seen[keeper] = status["crashes"]

    async def read_guest(self, node: Node) -> None:
        if not node.agent or not (await node.qmp("query-status"))["running"]:
            return
        tainted, lockdep, meter = await node.ask(
            "read", "/proc/sys/kernel/tainted", "/proc/lockdep_stats",
            "/sys/module/lab_meter/parameters/totals")
        self.read_console(node)
        if int(tainted or 0) & TAINTED_BY_A_REPORT and not node.reports.count:
            self.faults.append(Fault(node.name, "the kernel is tainted by a warning that never "
                                                "reached its console; see dmesg"))
        if re.search(r"^ *debug_locks: +0", lockdep, re.M):
            cause = f", after {NVMET_CYCLE}" if (node.name, node.boots) in self.nvmet_cycles else ""
            self.faults.append(Fault(node.name, LOCKDEP_OFF + cause))
        if meter:
            self.traffic.record(node.name, node.boots, Amount(*map(int, meter.split())))
        elif node.topology.options.device_of(node.number) in ("rxe", "siw"):
            self.traffic.unmeasured.add(node.name)
        if status := await node.local_status():
            self.take_status(node.name, status, node)
        for failure in await self.providers.new_failures(node):
            self.faults.append(Fault(node.name, failure))

    def read_console(self, node: Node) -> None:
        for report in node.reports.take():
            if is_nvmet_cycle(report):
                self.nvmet_cycles.add((node.name, node.boots))
            else:
                self.faults.append(Fault(f"{node.name} logged", report))

    async def read_node(self, node: Node) -> None:
        try:
            await asyncio.wait_for(self.read_guest(node), ANSWER_TIMEOUT)
        except TimeoutError:
            self.faults.append(Fault(node.name, f"the guest gave no answer in {ANSWER_TIMEOUT} s"))
        except (LabError, OSError):
            pass  # The guest went down meanwhile. Its console or QEMU's exit status will show why.
        self.read_console(node)

    async def read_briefly(self, node: Node) -> None:
        with contextlib.suppress(LabError, OSError):
            await asyncio.wait_for(self.read_guest(node), BRIEF_TIMEOUT)

    async def read_all(self) -> None:
        await asyncio.gather(*map(self.read_adapter, self.adapters),
                             *map(self.read_node, self.nodes))
        for process in [*self.adapters, *(node.qemu for node in self.nodes)]:
            if death := process.take_death():
                self.faults.append(Fault(process.name, death))

    def take_faults(self) -> Iterable[Fault]:
        faults, self.faults = self.faults, []
        return dict.fromkeys(faults)
