# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a guest boots from: Debian's disk, its kernel's disk, and the lab's own disk on top."""

import dataclasses
import os
import shutil
from pathlib import Path

from . import SCRIPTS, build, kernels
from .cache import CACHE, TREE, cached, digest, locked, make_image, run, shell
from .kernels import Kernel
from .options import Options

# Each entry of libibverbs.d is a library that every verbs program loads, so the lab lists its own.
NOT_IN_GUESTS = ("^(boot|etc/libibverbs.d|usr/lib/modules|usr/share/doc|usr/src/linux-[^/]*"
                 "|var/cache/apt|var/lib/apt/lists)/.")
DEVICE_NEEDS = {"rxe": ["RDMA_RXE", "VIRTIO_NET"], "siw": ["RDMA_SIW", "VIRTIO_NET"]}


@dataclasses.dataclass(frozen=True)
class Parts:
    """Everything that a lab is made from, built and up to date."""

    kernel: Kernel
    debian: Path
    agent: Path
    adapter: Path | None
    modules: list[Path]
    providers: list[Path]


def debian_disk() -> Path:
    def make(path: Path) -> None:
        with locked(CACHE / "root.lock"):
            make_image(path / "disk.img", CACHE / "root", f"--exclude-regex={NOT_IN_GUESTS}")

    key = digest(Path("/var/lib/lab/packages").read_text(), NOT_IN_GUESTS)
    return cached("debian-disk", key, "making the guests' root disk", make) / "disk.img"


def gather(options: Options) -> Parts:
    needs = [option for device in options.device for option in DEVICE_NEEDS.get(device, [])]
    if options.transport == "ib":
        needs += ["INFINIBAND_USER_MAD", "INFINIBAND_IPOIB"]
    if options.iommu:
        needs += ["INTEL_IOMMU", "IRQ_REMAP"]
    kernel = kernels.find(options.kernel, needs)
    verbena = "verbena" in options.device
    return Parts(kernel, debian_disk(), build.agent(), build.adapter() if verbena else None,
                 build.modules(kernel) + (build.siw(kernel) if "siw" in options.device else []),
                 build.provider() if verbena else [])


def hosts_file(options: Options) -> str:
    lines = ["127.0.0.1 localhost", "::1 ip6-localhost"]
    for node in range(options.nodes):
        for rail in range(options.rails):
            lines += [f"192.168.{77 + rail}.{node + 1} {port_name(node, rail)}",
                      f"fd77:{rail}::{node + 1} {port_name(node, rail)}-ip6"]
    return "\n".join(lines) + "\n"


def port_name(node: int, rail: int) -> str:
    return f"node{node}r{rail}" if rail else f"node{node}"


def add_modules(stage: Path, parts: Parts) -> None:
    """Install our modules, with an index that covers them and the kernel's."""
    kernel = parts.kernel
    target = stage / "usr/lib/modules" / kernel.release
    (target / "updates").mkdir(parents=True)
    for module in parts.modules:
        run("strip", "-g", "-o", target / "updates" / module.name, module)

    def index(path: Path) -> None:
        modules = path / "lib/modules" / kernel.release
        modules.mkdir(parents=True)
        for entry in (target / "updates", kernel.modules / "kernel",
                      kernel.modules / "modules.order", *kernel.modules.glob("*.builtin"),
                      *kernel.modules.glob("*.modinfo")):
            (modules / entry.name).symlink_to(entry)
        run("depmod", "-b", path, kernel.release)

    # depmod takes seconds, and its answer seldom changes with the code.
    facts = shell("for field in name depends alias softdep; do modinfo -F $field \"$@\"; done",
                  *parts.modules) if parts.modules else ""
    indexed = cached("module-index", digest(kernel.files, facts), "", index)
    for file in indexed.glob("lib/modules/*/modules.*"):
        shutil.copy(file, target)


def make_initrd(initrd: Path, stage: Path, kernel: Kernel) -> None:
    shutil.copytree(kernel.files / "modules", stage / "modules")
    shutil.copy("/usr/bin/busybox", stage)
    shutil.copy(SCRIPTS / "guest/init", stage)
    shell('find . | cpio --quiet -o -H newc -R 0:0 >"$1"', initrd, cwd=stage)
    shutil.rmtree(stage)


def make_lab_disk(directory: Path, options: Options, parts: Parts) -> None:
    """Make disk.img and initrd.img in DIRECTORY: a snapshot that later builds leave alone."""
    stage = directory / "stage"

    def place(path: str) -> Path:
        (stage / path).parent.mkdir(parents=True, exist_ok=True)
        return stage / path

    make_initrd(directory / "initrd.img", stage, parts.kernel)
    shutil.copy(directory / "initrd.img", place("boot/initrd.img"))
    add_modules(stage, parts)
    for program in parts.agent, TREE / "scripts/guest/lab-link":
        shutil.copy(program, place(f"usr/local/bin/{program.name}"))
    for name in "lab-sync", "lab-ctl", "lab-ssh":
        place(f"usr/local/bin/{name}").symlink_to("lab-agent")
    # The test runner's programs, which would start slowly from a shared directory.
    for programs in filter(None, os.environ.get("VERBENA_LAB_PROGRAMS", "").split(":")):
        for program in Path(programs).iterdir():
            if program.is_file() and os.access(program, os.X_OK):
                shutil.copy(program, place(f"usr/local/bin/{program.name}"))
    for library in parts.providers:
        shutil.copy(library, place(f"usr/lib/x86_64-linux-gnu/libibverbs/{library.name}"))
    for driver in ["rxe", "siw"] + ["verbena"] * len(parts.providers):
        place(f"etc/libibverbs.d/{driver}.driver").write_text(f"driver {driver}\n")
    place("etc/hosts").write_text(hosts_file(options))
    place("etc/resolv.conf").write_text("")
    place("etc/lab-shares").write_bytes(b"".join(bytes(path) + b"\n" for path in options.shares()))
    run("chmod", "-R", "a+rX", stage)
    make_image(directory / "disk.img", stage)
    shutil.rmtree(stage)
