# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The options that describe a lab."""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path

from . import LabError, strict

KERNELS = ("lts", "latest", "debug")
DEVICES = ("verbena", "local", "rxe", "siw", "none")
IMAGE_TRANSPORTS = ("containers-storage:", "dir:", "docker://", "docker-archive:", "docker-daemon:",
                    "oci:", "oci-archive:")
# Sharing one of these directories would hide the guests' own system.
GUEST_SYSTEM = re.compile(r"/|/(usr|var|run|usr/local)|/(dev|etc|proc|sys)"
                          r"|/usr/(local/)?(s?bin|lib|libexec)(/x86_64-linux-gnu)?")


class Options(argparse.Namespace):
    nodes: int
    cpus: int
    memory: int
    kernel: str
    device: list[str]
    transport: str
    iommu: bool
    timeout: int
    rails: int
    numa: int
    adapters: int
    taps: list[str]
    root: Path | None
    image: str | None
    udev: bool
    packages: list[str]
    append: list[str]
    env: list[str]
    share: list[Path]
    artifacts: Path | None
    gdb: int | None
    keep: bool
    no_link: bool
    require_rdma: bool
    allow_log: list[str]
    netdev: str | None
    qemu_arg: list[str]
    card: str | None
    port_option: list[str]
    serve_arg: list[str]
    strict: bool
    seed: int | None
    suppress: list[str]
    json: str | None

    def device_of(self, node: int) -> str:
        return self.device[node % len(self.device)]

    def transport_of(self, node: int) -> str:
        fixed = {"local": "roce", "rxe": "roce", "siw": "iwarp"}
        return fixed.get(self.device_of(node), self.transport)

    def shares(self) -> list[Path]:
        """The directories that guests see, leaving out any that lies within another."""
        wanted = {Path.cwd(), *self.share}
        return sorted(path for path in wanted if wanted.isdisjoint(path.parents))

    def kernel_trees(self) -> list[Path]:
        """A user's own kernel's build directory, and its source if that is elsewhere."""
        if not self.kernel.startswith("/"):
            return []
        return [Path(self.kernel), Path(self.kernel, "source").resolve()]

    def check(self) -> None:
        strict.settle(self)
        if len(self.device) not in (1, self.nodes):
            raise LabError(f"--device names {len(self.device)} devices for {self.nodes} nodes")
        if self.transport != "roce" and (self.adapters > 1 or set(self.device) != {"verbena"}):
            if (self.device, self.transport) != (["siw"], "iwarp"):
                raise LabError(f"--transport {self.transport} needs every node on one Verbena "
                               "adapter: only RoCE crosses an uplink")
        if self.taps and (len(self.taps), self.adapters, self.rails) != (2, 2, 1):
            raise LabError("--taps takes two names, and needs --adapters 2 and one rail")
        if self.packages and (self.root or self.image):
            raise LabError("--packages adds to the lab's own Debian; with --root or --image, "
                           "install them there")
        if self.card and "verbena" not in self.device:
            raise LabError("--card needs a Verbena device")
        if self.gdb is not None and self.gdb >= self.nodes:
            raise LabError(f"--gdb {self.gdb}: the nodes are 0 to {self.nodes - 1}")
        for path in self.shares():
            if GUEST_SYSTEM.fullmatch(str(path)) or "\n" in str(path):
                raise LabError(f"cannot share {path}, which would hide the guests' own; "
                               "use another directory")


def number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]+", text.strip()) or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"'{text}' is not a number from {low} to {high}")
        return int(text)
    return parse


def mebibytes(text: str) -> int:
    match = re.fullmatch(r"([0-9]+) *(?:([MG])(?:I?B)?)?", text.strip().upper())
    size = int(match[1]) << (10 if match[2] == "G" else 0) if match else 0
    if size < 256:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size of 256M or more, such as 2G")
    return size


def words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def devices(text: str) -> list[str]:
    if not words(text) or not set(words(text)) <= set(DEVICES):
        raise argparse.ArgumentTypeError(f"'{text}' is not one of {', '.join(DEVICES)}")
    return words(text)


def packages(text: str) -> list[str]:
    for name in words(text):
        if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+](/[a-z-]+)?", name):
            raise argparse.ArgumentTypeError(f"'{name}' is not the name of a Debian package")
    return words(text)


def directory(text: str) -> Path:
    path = Path(text).resolve()
    if not path.is_dir():
        raise argparse.ArgumentTypeError(f"'{text}' is not a directory")
    return path


def root(text: str) -> Path:
    if text.strip().lower() == "host":
        return Path("/")
    path = directory(text)
    if not any(os.path.lexists(path / name) for name in ("bin", "usr")):
        raise argparse.ArgumentTypeError(f"'{text}' is no root file system: it has no bin or usr")
    return path


def image(text: str) -> str:
    """A reference as skopeo takes it. One without a transport names an image in a registry."""
    reference = text.strip()
    if not reference:
        raise argparse.ArgumentTypeError("the name of the image is empty")
    if reference.startswith(IMAGE_TRANSPORTS):
        return reference
    if os.path.exists(reference) and reference.endswith((".tar", ".tar.gz", ".tgz")):
        raise argparse.ArgumentTypeError(
            f"'{text}' is a file; write oci-archive:{text}, or docker-archive:{text}")
    return f"docker://{reference}"


def card(text: str) -> str:
    """A name, which the adapter checks, or the full path of a file."""
    return str(Path(text).resolve()) if "/" in text or Path(text).is_file() else text.strip()


def kernel(text: str) -> str:
    name = text.strip().lower()
    if name in KERNELS or (re.fullmatch(r"[0-9]+\.[0-9]+", name) and not Path(text).is_dir()):
        return name
    if not Path(text, ".config").exists():
        raise argparse.ArgumentTypeError(
            f"'{text}' is not {', '.join(KERNELS)}, a series such as 6.1, or a kernel's build "
            "directory")
    return str(Path(text).resolve())


def variable(text: str) -> str:
    if not re.match(r"[A-Za-z_]\w*=", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME=VALUE")
    return text


def pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}': {error}") from None


seconds = number(0, 10**7)


def add_to(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument

    def add_repeated(name: str, metavar: str, text: str,
                     parse: Callable[[str], object] = str) -> None:
        add(name, action="append", default=[], type=parse, metavar=metavar, help=text)

    add("--nodes", type=number(1, 16), default=2, metavar="N", help="guests (2)")
    add("--cpus", type=number(1, 16), default=1, metavar="N", help="vCPUs of each guest (1)")
    add("--memory", type=mebibytes, default=1024, metavar="SIZE", help="RAM of each guest (1G)")
    add("--kernel", type=kernel, default="lts", metavar="lts|latest|debug|SERIES|PATH",
        help="Debian 13's kernel, its backport, one with KASAN and lockdep, Debian's build of a "
        "series such as 6.1, or your own build directory (lts)")
    add("--device", type=devices, default=["verbena"], metavar="|".join(DEVICES),
        help="one for all nodes, or one for each with commas between (verbena)")
    add("--transport", type=str.lower, choices=("roce", "iwarp", "ib"), default="roce",
        help="of Verbena's ports (roce)")
    add("--card", type=card, metavar="NAME|FILE",
        help="give the ports another card's limits: connectx, e810, broadcom, ionic, erdma, least, "
        "or a file with the output of `ibv_devinfo -v`")
    add("--iommu", action="store_true", help="put the devices behind a strict IOMMU")
    add("--strict", action="store_true",
        help="be the worst card that the rules allow, and fail for the bugs that this finds")
    add("--seed", type=number(0, strict.MAX_SEED), metavar="N",
        help="repeat the choices of an earlier strict run")
    add_repeated("--suppress", "RULE[:FUNCTION]", "a report of --strict that is to be left out")
    add("--suppressions", type=strict.suppressions_file, action="extend", dest="suppress",
        metavar="FILE", help="a file of those, one on each line")
    add("--json", type=strict.json_target, nargs="?", const=strict.STDOUT, metavar="FILE",
        help="write the reports of --strict as JSON (to the last line of the output)")
    add("--timeout", type=seconds, default=0, metavar="SECONDS",
        help="for each command, not counting the boot (none)")
    add("--rails", type=number(1, 4), default=1, metavar="N",
        help="devices of each guest, on separate networks (1)")
    add("--numa", type=number(1, 4), default=1, metavar="N",
        help="NUMA nodes of each guest, over which its RAM, vCPUs and rails are shared out (1)")
    add("--adapters", type=number(1, 2), default=1, metavar="N",
        help="2 shares the nodes between two adapters joined by an uplink (1)")
    add("--taps", type=lambda text: text.split(","), default=[], metavar="TAP0,TAP1",
        help="join the two adapters through these TAP interfaces, and not through a socket")
    system = parser.add_mutually_exclusive_group()
    system.add_argument("--root", type=root, metavar="host|DIR",
                        help="the guests' file system: this machine's own, or a directory; the run "
                        "does not change it (the lab's Debian 13)")
    system.add_argument("--image", type=image, metavar="REF",
                        help="a container image as the guests' file system")
    add("--udev", action="store_true", help="run udev in the guests")
    add("--packages", type=packages, action="extend", default=[], metavar="NAME,...",
        help="more Debian packages for the guests, in this run only")
    add_repeated("--append", "[NODE:]ARGS", "more kernel arguments")
    add_repeated("--env", "NAME=VALUE", "a variable for commands in the guests", variable)
    add_repeated("--share", "DIR", "another directory for the guests, writable", directory)
    add("--artifacts", type=lambda text: Path(text).resolve(), metavar="DIR",
        help="keep the logs and dumps here")
    add("--gdb", type=number(0, 15), metavar="NODE", help="open a GDB stub for this node's kernel")
    add("--keep", action="store_true", help="leave the lab up after the command")
    add("--require-rdma", action="store_true", help="fail a run in which no RDMA moved")
    add("--no-link", action="store_true", help="leave loading the driver to you")
    add_repeated("--allow-log", "REGEX", "a kernel report or other fault that is expected", pattern)
    add("--netdev", metavar="BACKEND",
        help="QEMU's -netdev for rxe and siw nodes, without an id; {node} is the node's number")
    add_repeated("--qemu-arg", "ARG", "one more argument for QEMU; {node} is the node's number")
    add_repeated("--port-option", "KEY=VALUE", "an option for each of the adapter's ports")
    add_repeated("--serve-arg", "ARG", "one more argument for `verbena serve`")
