# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Everything that must be built before a lab can start, and how a lab gets it."""

import dataclasses
import os
import pickle
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from . import IN_ROOT, SCRIPTS, LabError, build, kernels, layer, say, systems
from .cache import CACHE, CACHE_IN_ROOT, TREE, TREE_IN_ROOT, cached, delegate, digest
from .kernels import Kernel
from .options import Options
from .tools import INSTALLED, PREBUILT, callers_path

DEVICE_NEEDS = {"local": ["NET_UDP_TUNNEL", "VIRTIO_NET"], "rxe": ["RDMA_RXE", "VIRTIO_NET"],
                "siw": ["RDMA_SIW", "VIRTIO_NET"]}
PREBUILT_PARTS = "parts.pickle"


@dataclasses.dataclass(frozen=True)
class Parts:
    kernel: Kernel
    debian: Path  # the disk of the guests' Debian
    layer: Path  # the lab's own files for the guests
    adapter: Path | None
    modules: list[Path]  # ours, with their debug information

    def with_paths(self, change: Callable[[Path], Path]) -> "Parts":
        kernel = self.kernel
        return Parts(Kernel(kernel.name, kernel.release, change(kernel.kdir), change(kernel.image),
                            change(kernel.vmlinux), change(kernel.files)),
                     change(self.debian), change(self.layer),
                     self.adapter and change(self.adapter), list(map(change, self.modules)))

    def seen_from_outside(self, tree: Path, cache: Path) -> "Parts":
        """These parts, whose paths are the root's, for a process that is not in the root."""
        def change(path: Path) -> Path:
            for inside, outside in (TREE_IN_ROOT, tree), (CACHE_IN_ROOT, cache):
                if path.is_relative_to(inside):
                    return outside / path.relative_to(inside)
            return path

        return self.with_paths(change)


def build_all(options: Options, debian: Path | None = None) -> Parts:
    """Build what is missing or stale. This runs in the root."""
    needs = [option for device in options.device for option in DEVICE_NEEDS.get(device, [])]
    if options.transport == "ib":
        needs += ["INFINIBAND_USER_MAD", "INFINIBAND_IPOIB"]
    if options.iommu:
        needs += ["INTEL_IOMMU", "IRQ_REMAP"]
    kernel = kernels.find(options.kernel, needs)
    debian = debian or systems.debian_disk(options.packages)
    modules = build.modules(kernel) + (build.siw(kernel) if "siw" in options.device else [])
    return Parts(kernel, debian, layer.make(kernel, modules),
                 build.adapter() if "verbena" in options.device else None, modules)


def build_for_caller() -> None:
    """The other end of build_in_root(): options come on standard input, and parts go out."""
    try:
        sys.stdout.buffer.write(pickle.dumps(build_all(pickle.load(sys.stdin.buffer))))
    except (LabError, OSError) as error:
        say(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(1)


def build_in_root(options: Options, tree: Path) -> Parts:
    settings = {"VERBENA_CACHE": str(CACHE), "PYTHONPATH": str(TREE_IN_ROOT / "scripts"),
                "PATH": ":".join(callers_path()),
                "VERBENA_DIRECTORIES": "\n".join(map(str, options.kernel_trees()))}
    # A user's own kernel may need any of the tools that built it.
    lean = [] if options.kernel == "debug" or options.kernel_trees() else ["--lean"]
    parts: Parts = pickle.loads(delegate(
        tree / "scripts/in-root", *lean, "python3", "-P", "-c",
        "from labkit import parts; parts.build_for_caller()",
        data=pickle.dumps(options), env=os.environ | settings))
    return parts.seen_from_outside(tree, CACHE)


def writable_tree() -> Path:
    """An installed lab cannot build in its own directory, so it builds in a copy."""
    def copy(path: Path) -> None:
        shutil.copytree(TREE, path / "tree", symlinks=True,
                        ignore=shutil.ignore_patterns("build", PREBUILT.name, "__pycache__"))

    return cached("installed-tree", digest((PREBUILT / "versions").read_text()), "", copy) / "tree"


def gather(options: Options) -> Parts:
    """The parts for OPTIONS, up to date."""
    if IN_ROOT:
        return build_all(options)
    if not INSTALLED:
        return build_in_root(options, SCRIPTS.parent)
    if options.kernel != "lts" or options.packages:
        return build_in_root(options, writable_tree())
    parts: Parts = pickle.loads((PREBUILT / PREBUILT_PARTS).read_bytes())
    return parts.seen_from_outside(TREE, PREBUILT)
