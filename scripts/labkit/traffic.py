# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""How much RDMA has moved in a lab: what has reached a QP, leaving out management and IPoIB."""

import dataclasses
from collections.abc import Hashable


@dataclasses.dataclass(frozen=True)
class Amount:
    packets: int = 0
    size: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.packets + other.packets, self.size + other.size)


def format_size(size: int) -> str:
    for unit, scale in ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


class Traffic:
    """Adds up readings of counters that start again from zero with each engine and each boot."""

    def __init__(self) -> None:
        self.received: dict[str, Amount] = {}
        self.last: dict[Hashable, Amount] = {}
        self.unmeasured: set[str] = set()

    def record(self, port: str, source: Hashable, reading: Amount) -> None:
        """SOURCE stands for the engine or the boot that counted READING for PORT."""
        last = self.last.get((port, source), Amount())
        if reading.packets < last.packets:
            last = Amount()
        self.last[port, source] = reading
        self.received[port] = self.received.get(port, Amount()) + Amount(
            reading.packets - last.packets, reading.size - last.size)

    @property
    def total(self) -> Amount:
        return sum(self.received.values(), Amount())

    def __str__(self) -> str:
        shares = ", ".join(f"{format_size(amount.size)} to {port}"
                           for port, amount in sorted(self.received.items()) if amount.packets)
        text = (f"RDMA moved {format_size(self.total.size)} in {self.total.packets} packets "
                f"({shares})" if shares else "no RDMA traffic")
        if self.unmeasured:
            text += (f"; not measured on {', '.join(sorted(self.unmeasured))}, where lab_meter is "
                     "not loaded (it needs CONFIG_KPROBES)")
        return text
