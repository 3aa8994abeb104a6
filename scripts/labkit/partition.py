# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""`lab partition` and `lab heal`: groups of nodes, in the terms that each adapter knows."""

from . import LabError
from .adapter import Adapter
from .disks import port_name
from .topology import Topology


async def run(adapter: Adapter, *args: str) -> None:
    output = bytearray()
    if await adapter.command(lambda _, data: output.extend(data), *args):
        raise LabError(f"{adapter.name}: {output.decode(errors='replace').strip()}")


def complete(groups: list[list[int]], nodes: int) -> list[list[int]]:
    """The nodes that GROUPS leave out form one more group."""
    group_of: dict[int, int] = {}
    for number, group in enumerate(groups):
        for node in group:
            if group_of.setdefault(node, number) != number:
                raise LabError(f"node{node} is in two groups")
    rest = [node for node in range(nodes) if node not in group_of]
    groups = [group for group in (*groups, rest) if group]
    if len(groups) < 2:
        raise LabError("a partition needs at least two groups, as in `lab partition 0 1,2`")
    return groups


def members(topology: Topology, adapter: int, node: int, macs: dict[str, list[str]]) -> list[str]:
    """How ADAPTER knows NODE: by its ports, its uplinks, or MAC addresses behind an uplink."""
    rails = range(topology.options.rails)
    device = topology.options.device_of(node)
    if device == "verbena":
        ports = [port_name(node, rail) for rail in rails]
        if topology.adapter_of(node) == adapter:
            return ports
        return [mac for port in ports for mac in macs.get(port, [])]
    if device == "none":
        return []
    if topology.options.netdev or not topology.adapters():
        raise LabError(f"node{node} cannot be cut off, because its network bypasses the adapter")
    if adapter == 0:
        return [f"stream:{topology.socket(node, rail)}" for rail in rails]
    return [str(topology.device(node, rail)["mac"]) for rail in rails]


async def split(topology: Topology, adapters: list[Adapter], groups: list[list[int]]) -> None:
    groups = complete(groups, topology.options.nodes)
    if not adapters:
        raise LabError("a partition needs an adapter, and no node has a Verbena device")
    statuses = [await adapter.status() for adapter in adapters]
    macs = {port["name"]: [port["mac"], *port.get("macs", [])]
            for status in statuses if status for port in status["ports"]}

    for number, adapter in enumerate(adapters):
        # Two nodes can claim one MAC address, but an address can be in only one group.
        group_of = {member: index for index, group in enumerate(groups) for node in group
                    for member in members(topology, number, node, macs)}
        await run(adapter, "partition", *(
            ",".join(member for member in group_of if group_of[member] == index)
            for index in sorted(set(group_of.values()))))


async def heal(adapters: list[Adapter]) -> None:
    for adapter in adapters:
        await run(adapter, "heal")
