# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The lines of the table: what is measured, what it is compared with, and the target."""

import dataclasses
import operator
import statistics
from fractions import Fraction

# Over TAP devices virtio-net has its offloads, but each packet costs more than over a socket.
TAP = "--netdev tap,ifname=tap{node},script=no,downscript=no"
STREAMING_PEERS = "rxe siw siw-tap"
# A figure is "PLACE:ROW". The places are "host" (the row is verbena-bench's, or UCX's) and these.
LABS = {
    "verbena": "",
    "rxe": "--device rxe",
    "siw": "--device siw",
    "rxe-tap": f"--device rxe {TAP}",
    "siw-tap": f"--device siw {TAP}",
    "iwarp": "--transport iwarp",
    "roce-cm": "--env USE_CM=1",
    "ib": "--transport ib",
    "iommu": "--iommu",
    "strict": "--strict --suppress lost-wakeup:uct_ib_iface_arm_cq",
    "uplink": "--adapters 2 --env SLOW_LINK=1",
    "uplink-tap": "--adapters 2 --taps tap0,tap1 --env SLOW_LINK=1 --env MTU=1500",
    "local": "--device local",
    **{f"{device}-1500": f"--device {device} --env MTU=1500" for device in ("local", "rxe")},
    **{f"{device}-alone": f"--device {device} --nodes 1 --cpus 2"
       for device in ("local", "rxe", "siw")},
}
CORE_SECTIONS = ("native", "guests", "local")
LOWER_IS_BETTER = ("ns", "us", "B", "%")
LOADS = [("4 KiB read, depth 1", "4k-1", "/s"), ("4 KiB read, depth 32", "4k-32", "/s"),
         ("128 KiB read, depth 8", "128k", "GB/s")]


@dataclasses.dataclass
class Line:
    section: str
    label: str
    figure: str
    unit: str
    references: list[str]  # the best of these counts
    target: str = ""  # for the ratio; for the difference or the value if it ends in the unit
    samples: dict[str, list[float]] = dataclasses.field(default_factory=dict)

    def median(self, figure: str) -> float | None:
        samples = self.samples.get(figure)
        return statistics.median(samples) if samples else None

    @property
    def value(self) -> float | None:
        return self.median(self.figure)

    @property
    def reference(self) -> str | None:
        measured = [figure for figure in self.references if self.samples.get(figure)]
        best = min if self.unit in LOWER_IS_BETTER else max
        if not measured:
            return None
        return best(measured, key=lambda figure: statistics.median(self.samples[figure]))

    @property
    def on_host(self) -> bool:
        return self.figure.startswith("host:")

    @property
    def ratio(self) -> float | None:
        if self.value is None or not self.reference:
            return None
        # A host's speed drifts, so figures that were taken side by side are compared that way.
        if self.on_host:
            pairs = zip(self.samples[self.figure], self.samples[self.reference])
            return statistics.median(ours / theirs for ours, theirs in pairs)
        return self.value / statistics.median(self.samples[self.reference])

    @property
    def met(self) -> bool | None:
        if not self.target or self.value is None or (self.references and not self.reference):
            return None
        relation, bound, *unit = self.target.split()
        result = self.ratio or 0
        if unit:
            result = self.value - (self.median(self.reference or "") or 0)
        return bool({">=": operator.ge, "<=": operator.le}[relation](result, Fraction(bound)))


def host(section: str, label: str, row: str, unit: str, reference: str, target: str = "") -> Line:
    return Line(section, label, f"host:{row}", unit, [f"host:{reference}"], target)


def limit(label: str, row: str, reference: str, target: str = "", section: str = "guests") -> Line:
    return Line(section, label, f"verbena:{row}", "GB/s", [f"host:{reference}"], target)


def peers(section: str, label: str, row: str, unit: str, target: str = "",
          devices: str = "rxe siw") -> Line:
    return Line(section, label, f"verbena:{row}", unit,
                [f"{device}:{row}" for device in devices.split()], target)


def native_lines() -> list[Line]:
    return [
        host("native", "64 B SEND rate", "send-rate", "M/s", "ucx-rate", ">= 1"),
        host("native", "64 B SEND rate, 16 a post", "send-rate-chained", "M/s", "ucx-rate"),
        host("native", "64 B WRITE, post to completion", "write-lat", "ns", "cache-line", "<= 3"),
        host("native", "64 KiB WRITE", "write-64k", "GB/s", "memcpy-64k"),
        host("native", "1 MiB WRITE", "write-1m", "GB/s", "memcpy-1m"),
        host("native", "64 KiB SEND", "send-64k", "GB/s", "memcpy-64k"),
        host("native", "1 MiB SEND", "send-1m", "GB/s", "memcpy-1m"),
        host("native", "256 MiB WRITE", "write-256m", "GB/s", "memcpy-256m"),
        host("native", "64 B WRITE rate, 1,024 active QPs", "write-rate-1024-qps", "M/s",
             "write-rate", ">= 0.7"),
        host("native", "64 B WRITE rate, 16,384 idle QPs", "write-rate-16384-idle", "M/s",
             "write-rate", ">= 0.95"),
        host("native", "64 B READ beside bulk WRITEs", "read-lat-beside-bulk", "ns", "read-lat",
             "<= 50000 ns"),
    ]


def native_detail_lines() -> list[Line]:
    lines = [host("operations", f"64 B SEND rate, {kind.upper()}", f"send-rate-{kind}", "M/s",
                  "send-rate", ">= 0.8" if kind == "ud" else "")
             for kind in ("uc", "ud", "srq", "xrc")]
    lines += [host("operations", f"{name}, post to completion", f"{row}-lat", "ns", "write-lat")
              for row, name in [("fetch-add", "FETCH_ADD"), ("cmp-swap", "CMP_SWAP"),
                                ("atomic-write", "ATOMIC WRITE"), ("flush", "FLUSH"),
                                ("bind", "Window bind")]]
    lines += [host("wire", f"{name}, path MTU {mtu}", f"wire-{row}", "GB/s", "socket-1m", target)
              for name, mtu, row, target in [("1 MiB WRITE", 4096, "write-4096", ">= 0.5"),
                                             ("1 MiB WRITE", 1024, "write-1024", ">= 0.35"),
                                             ("1 MiB READ", 1024, "read-1024", ">= 0.35"),
                                             ("49,999 B SEND", 1024, "send-odd", "")]]
    lines += [host("taps", f"{name}, {state}", f"{row}-{tap}", unit, row, target)
              for row, name, unit in [("send-rate", "64 B SEND rate", "M/s"),
                                      ("write-64k", "64 KiB WRITE", "GB/s")]
              for tap, state, target in [("untapped", "rule and capture removed", ">= 0.95"),
                                         ("rule", "an idle rule", ""),
                                         ("capture", "captured", "")]]
    lines.append(Line("objects", "Longest wait while an 8 GiB guest comes and goes",
                      "host:wait-beside-8g", "us", [], "<= 50000 us"))
    lines += [host("objects", f"Engine {name} for each of {10 * count:,} {kind.upper()}s",
                   f"{kind}-{cost}-{10 * count}", unit, f"{kind}-{cost}-{count}", "<= 1.3")
              for kind, count in [("qp", 2000), ("mr", 4000)]
              for cost, name, unit in [("time", "time", "ns"), ("memory", "memory", "B")]]
    return lines


def storage(section: str, name: str, job: str, targets: tuple[str, str, str] = ("", "", ""),
            devices: str = "rxe siw") -> list[Line]:
    return [peers(section, f"{name} {label}", f"{job}-{load}", unit, target, devices)
            for (label, load, unit), target in zip(LOADS, targets)]


def guest_lines() -> list[Line]:
    lines = []
    for op in ("write", "read", "send"):
        lines += [limit(f"1 MiB {op.upper()}", f"{op}-1m", "memcpy-1m", ">= 0.7"),
                  limit(f"1 MiB {op.upper()}", f"{op}-1m", "ucx-1m", ">= 2"),
                  limit(f"64 KiB {op.upper()}", f"{op}-64k", "memcpy-64k",
                        ">= 0.65" if op == "send" else ">= 0.4")]
    lines.append(limit("256 MiB WRITE", "write-256m", "memcpy-256m", ">= 0.85"))
    for op in ("send", "write"):
        for kind, suffix, target in [("", "", "<= 1/15"), (", 99th percentile", "-p99", "<= 1/4")]:
            line = peers("guests", f"64 B {op.upper()} latency{kind}", f"{op}-lat{suffix}", "us",
                         target)
            # A peer may do better with completion events, which only a SEND raises.
            if op == "send":
                line.references += [f"{peer}:event-lat{suffix}" for peer in ("rxe", "siw")]
            lines.append(line)
    return lines + [
        peers("guests", "64 B READ latency", "read-lat", "us", "<= 1/100"),
        peers("guests", "Atomic latency", "atomic-lat", "us", "<= 1/100", "rxe"),
        peers("guests", "64 B WRITE rate", "write-rate", "/s", ">= 200", STREAMING_PEERS),
        *storage("guests", "NVMe-oF", "nvme", (">= 4", ">= 2.5", ">= 10")),
        peers("guests", "TCP (the peer's is virtio-net)", "tcp", "GB/s", ">= 1", "rxe rxe-tap"),
        *[Line("guests", f"{program}, worst of ten", f"verbena:short-{row}-worst", "us",
               [f"verbena:short-{row}"])
          for program, row in [("ibv_rc_pingpong", "pingpong"), ("ib_read_lat", "read-lat")]],
        Line("guests", "Idle adapter's CPU", "verbena:idle", "%", [], "<= 1 %"),
    ]


def other_guest_lines() -> list[Line]:
    lines = [
        peers("verbs", "Event-driven SEND latency", "event-lat", "us", "<= 0.25"),
        peers("verbs", "UD SEND latency", "ud-lat", "us", devices="rxe"),
        peers("verbs", "UC SEND latency", "uc-lat", "us", devices="rxe"),
        peers("verbs", "SRQ SEND latency", "srq-lat", "us"),
        peers("verbs", "XRC SEND latency", "xrc-lat", "us", devices=""),
        peers("verbs", "WRITE of 16 entries of 1,021 B", "write-16-entries", "GB/s", devices="rxe"),
        peers("verbs", "64 B WRITEs, ibv_post_send", "write-post-64", "GB/s", "", STREAMING_PEERS),
        peers("verbs", "64 B WRITEs, ibv_wr", "write-wr-64", "GB/s", devices="rxe"),
        peers("verbs", "64 KiB WRITEs, ibv_wr", "write-wr-64k", "GB/s", devices="rxe"),
        peers("verbs", "Unaligned WRITE of 65,531 B", "write-unaligned", "GB/s", "",
              STREAMING_PEERS),
        peers("verbs", "Register and deregister 4 KiB", "register-4k", "us", "<= 0.5"),
        peers("verbs", "Register and deregister 1 GiB", "register-1g", "us"),
        peers("verbs", "Create and connect a QP (cmtime)", "connect", "us", "<= 0.5", "rxe"),
        peers("consumers", "Kernel sample, SEND latency", "kernel-send-lat", "us"),
        *[peers("consumers", f"Kernel sample, 64 KiB {op.upper()}", f"kernel-{op}-64k", "GB/s", "",
                STREAMING_PEERS) for op in ("write", "read")],
        *[Line("consumers", f"NVMe-oF {label}", f"verbena:nvme-{load}", unit,
               [f"verbena:loop-{load}"], target)
          for (label, load, unit), target in zip(LOADS, (">= 0.4", ">= 0.7", ""))],
        *storage("consumers", "NVMe-oF, no scheduler,", "nvme-unscheduled"),
        *storage("consumers", "iSER", "iser", devices="rxe"),
        *storage("consumers", "NFS", "nfs"),
        peers("consumers", "MPI 64 B latency", "mpi-lat", "us", devices=""),
        peers("consumers", "MPI 1 MiB ping-pong", "mpi-1m", "GB/s", devices=""),
    ]
    # iWARP needs perftest's -R, with which the idle side polls and takes a core. So does its peer.
    for lab, name, roce in [("iwarp", "iWARP", "roce-cm"), ("ib", "InfiniBand", "verbena")]:
        lines += [Line("links", f"{name} 1 MiB WRITE", f"{lab}:write-1m", "GB/s",
                       [f"{roce}:write-1m"], ">= 0.9"),
                  Line("links", f"{name} 64 B WRITE latency", f"{lab}:write-lat", "us",
                       [f"{roce}:write-lat"], "<= 1.1")]
    return lines + [
        Line("links", "Uplink 64 KiB WRITE", "uplink:write-64k", "GB/s", ["rxe:write-64k"],
             ">= 20"),
        *[Line("links", f"1 MiB {op.upper()} over TAP, path MTU 1024", f"uplink-tap:{op}-1m",
               "GB/s", ["uplink-tap:tcp"], ">= 0.5") for op in ("write", "read")],
        Line("links", "64 B WRITE rate, the idle side spinning", "roce-cm:write-rate", "/s",
             ["verbena:write-rate"]),
        Line("links", "64 B READ latency, the idle side spinning", "roce-cm:read-lat", "us",
             ["verbena:read-lat"]),
        Line("links", "IOMMU 1 MiB WRITE", "iommu:write-1m", "GB/s", ["verbena:write-1m"]),
        Line("links", "IOMMU NVMe-oF 4 KiB read, depth 1", "iommu:nvme-4k-1", "/s",
             ["verbena:nvme-4k-1"], ">= 0.6"),
    ]


def paging_lines() -> list[Line]:
    return [
        Line("paging", "Register and deregister 1 TiB", "verbena:register-1t", "us", [],
             "<= 1000 us"),
        Line("paging", "1 MiB WRITE, resident pages", "verbena:write-resident", "GB/s",
             ["verbena:write-pinned"], ">= 0.9"),
        Line("paging", "64 B WRITEs, resident pages", "verbena:write-resident-64", "GB/s",
             ["verbena:write-post-64"], ">= 0.9"),
        peers("paging", "1 MiB WRITE, first touch", "write-first-touch", "GB/s", ">= 2",
              "rxe rxe-tap"),
    ]


def strict_lines() -> list[Line]:
    """Real programs on a strict port, against the same on an ordinary one."""
    return [Line("strict", label, f"strict:{row}", unit, [f"verbena:{row}"],
                 "<= 3" if unit == "us" else ">= 1/3")
            for label, row, unit in [
                *[(f"NVMe-oF {label}", f"nvme-{load}", unit) for label, load, unit in LOADS],
                *[(f"NFS {label}", f"nfs-{load}", unit) for label, load, unit in LOADS],
                ("MPI 64 B latency", "mpi-lat", "us"), ("MPI 1 MiB ping-pong", "mpi-1m", "GB/s")]]


def local_lines() -> list[Line]:
    """The local bus, whose adapter is emulated just as rxe and siw are."""
    def alone(label: str, row: str, unit: str, target: str) -> Line:
        return Line("local", f"{label}, one host", f"local-alone:{row}", unit,
                    [f"rxe-alone:{row}", f"siw-alone:{row}"], target)

    return [
        alone("1 MiB WRITE", "write-1m", "GB/s", ">= 4"),
        alone("72 B WRITE rate", "write-rate-72", "/s", ">= 8"),
        alone("64 B READ latency", "read-lat", "us", "<= 1/2"),
        alone("64 B SEND latency", "send-lat", "us", "<= 1"),
        *[alone(f"NVMe-oF {label}", f"nvme-{load}", unit, ">= 2")
          for label, load, unit in LOADS[1:]],
        *[Line("local", f"1 MiB WRITE, two hosts, MTU {mtu}", f"local{lab}:write-1m", "GB/s",
               [f"rxe{lab}:write-1m"], ">= 2") for mtu, lab in [(1500, "-1500"), (9000, "")]],
    ]


def all_lines() -> list[Line]:
    return (native_lines() + native_detail_lines() + guest_lines() + other_guest_lines() +
            paging_lines() + strict_lines() + local_lines())
