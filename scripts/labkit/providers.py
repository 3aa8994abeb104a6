# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Make every libibverbs in a guest find the device, and notice a program whose library did not."""

import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .node import Node

# libibverbs appends "-rdmavNN.so", where NN is the number of its private ABI.
PREFIX = "/usr/lib/verbena/libverbena"
# A conda environment or a Python wheel has its own libibverbs.d, but every library reads this.
ENVIRONMENT = f"RDMAV_DRIVERS={PREFIX}"

# The numbers of rdma-core 39 to 65. Under any other, the provider loads only to report it.
SUPPORTED_ABIS = (34, 57, 59, 64, 65)
ALL_ABIS = range(2, 100)

# How long libibverbs may take between listing the devices and loading the provider.
LOAD_SECONDS = 10
REPORT = "/usr/local/bin/lab-providers", "report"
TRACE_LINE = re.compile(r"-(?P<thread>\d+) +\[.* (?P<time>\d+\.\d+): (?P<event>\w+): \([^)]*\)"
                        r'(?: name="(?P<name>.*)" port=(?P<port>\d+))?')
# libnl makes its port number from the process ID, with a counter in the bits above.
PID_BITS = 0x3fffff


def install(library: Path, stage: Path) -> None:
    """Put the portable provider LIBRARY into STAGE, which is laid over the guests' root."""
    def path(abi: int) -> Path:
        return stage / f"{PREFIX[1:]}-rdmav{abi}.so"

    path(0).parent.mkdir(parents=True, exist_ok=True)
    for abi in ALL_ABIS:
        # One file is loaded once, so two libraries in one process each need their own copy.
        if abi in SUPPORTED_ABIS:
            shutil.copy(library, path(abi))
        else:
            path(abi).symlink_to(path(SUPPORTED_ABIS[-1]).name)
    drivers = stage / "etc/libibverbs.d"
    drivers.mkdir(parents=True, exist_ok=True)
    (drivers / "verbena.driver").write_text(f"driver {PREFIX}\n")


def failures(report: str) -> dict[str, str]:
    """Who has found no provider since the boot, from the output of `lab-providers report`.

    Returns the messages, under keys that stay the same in later reports of the same boot.
    """
    lines = report.splitlines()
    boot, now, *running = lines[0].split()
    found = {f"{boot} {number}": line.removeprefix("verbena: ")
             for number, line in enumerate(lines) if line.startswith("verbena: ")}

    events = [event for line in lines if (event := TRACE_LINE.search(line))]
    served = set(re.findall(r"(?m)^loaded (\d+)$", report))
    # A program may also bring a provider of its own, which does not write to the lab's record.
    served |= {event["thread"] for event in events if event["event"] == "opened"}
    # A thread that was killed, or is still running, may not have had the time to load one.
    last_seen = dict.fromkeys(running, now)
    last_seen |= {event["thread"]: event["time"] for event in events if event["event"] == "killed"}

    for event in events:
        if event["event"] != "listed":
            continue
        thread, process = event["thread"], str(int(event["port"]) & PID_BITS)
        age = float(last_seen.get(thread, "inf")) - float(event["time"])
        if not {thread, process} & served and age > LOAD_SECONDS:
            found[f"{boot} process {process}"] = (
                f"{event['name']} cannot use the device: its libibverbs found no provider. It is "
                f"linked statically, or is not the system's and ran without {ENVIRONMENT}")
    return found


class Watch:
    """Remembers which failures have been told, so that each fails only one check."""

    def __init__(self) -> None:
        self.told: set[str] = set()

    async def new_failures(self, node: "Node") -> list[str]:
        if node.topology.options.device_of(node.number) not in ("verbena", "local"):
            return []
        output = bytearray()
        if await node.run(REPORT, lambda _, data: output.extend(data)) or not output:
            return []
        found = failures(output.decode(errors="replace"))
        new = [message for key, message in found.items() if key not in self.told]
        self.told.update(found)
        return new
