# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""QEMU's arguments for a guest's CPUs and RAM, and for the NUMA nodes that its rails are on."""

import json

from .options import Options

# Each NUMA node has a PCI host bridge, with 16 bus numbers from here on.
FIRST_BUS = 128


def machine_arguments(options: Options) -> list[str]:
    def ram(name: str, size: int) -> list[str]:
        return ["-object", f"memory-backend-memfd,id={name},size={size}M,share=on"]

    argv = ["-m", f"{options.memory}M"]
    if options.numa == 1:
        return [*argv, "-smp", str(options.cpus), *ram("ram", options.memory),
                "-machine", "memory-backend=ram"]

    # QEMU deals sockets out to the nodes in turn, so each CPU is a socket.
    argv += ["-smp", f"{options.cpus},sockets={options.cpus}"]
    share, rest = divmod(options.memory, options.numa)
    for node in range(options.numa):
        # QEMU puts a device that names no bus on the newest host bridge, which refuses it.
        # It makes devices that are given as JSON after all others, so these are.
        bridge = {"driver": "pxb-pcie", "id": f"numa{node}", "numa_node": node, "bus": "pcie.0",
                  "bus_nr": FIRST_BUS + 16 * node}
        argv += [*ram(f"ram{node}", share if node else share + rest),
                 "-numa", f"node,nodeid={node},memdev=ram{node}", "-device", json.dumps(bridge)]
    return argv


def slot_of_rail(options: Options, rail: int) -> str:
    """The value of -device for a rail's root port. lab-link finds the rail by its address."""
    if options.numa == 1:
        return f"pcie-root-port,id=slot{rail},addr=0x1{rail},chassis={rail + 1}"
    return json.dumps({"driver": "pcie-root-port", "id": f"slot{rail}", "addr": f"0x1{rail}",
                       "chassis": rail + 1, "bus": f"numa{rail % options.numa}"})
