# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What `lab status` shows."""

from typing import Any

from .adapter import Adapter
from .node import Node
from .process import Process
from .topology import Topology
from .traffic import Traffic


def describe(process: Process) -> dict[str, Any]:
    if not process.child:
        return {"name": process.name, "state": "killed", "pid": None}
    if not process.running:
        return {"name": process.name, "state": "exited", "pid": None}
    return {"name": process.name, "state": "running", "pid": process.child.pid}


def describe_node(node: Node) -> dict[str, Any]:
    options = node.topology.options
    entry = describe(node.qemu) | {"device": options.device_of(node.number),
                                   "transport": options.transport_of(node.number),
                                   "address": f"192.168.77.{node.number + 1}"}
    if node.qemu.running and not node.agent:
        entry["state"] = "panicked" if node.panicked else "booting"
    return entry


def gather(topology: Topology, nodes: list[Node], adapters: list[Adapter],
           traffic: Traffic) -> dict[str, Any]:
    return {"directory": str(topology.directory), "kernel": topology.parts.kernel.release,
            "nodes": list(map(describe_node, nodes)), "adapters": list(map(describe, adapters)),
            "rdma": {"packets": traffic.total.packets, "bytes": traffic.total.size,
                     "text": str(traffic)}}


def as_text(report: dict[str, Any]) -> str:
    lines = [f"lab in {report['directory']}, on Linux {report['kernel']}"]
    for entry in report["nodes"] + report["adapters"]:
        words = [f"{entry['name']:9}{entry['state']:9}"]
        if "device" in entry:
            words.append(f"{entry['device']:8}{entry['transport']:6}{entry['address']:14}")
        if entry["pid"]:
            words.append(f"process {entry['pid']}")
        lines.append(" ".join(words).rstrip())
    return "\n".join([*lines, report["rdma"]["text"]])
