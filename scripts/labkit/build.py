# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Build the tree's own parts for the lab, under build/lab, when their sources have changed."""

import re
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from . import kernels, say
from .cache import MAKE, TREE, cached, digest, fingerprint, locked, run
from .kernels import Kernel

OUT = TREE / "build/lab"
MODULE_SOURCES = "Kbuild Makefile include drivers samples kunit tools/testing/modules"
# The lab loads its modules without BTF, and decodes stack traces with their debug information.
# Uncompressed, that takes over 100 MB.
KBUILD_FLAGS = ("CONFIG_DEBUG_INFO_BTF_MODULES=", "KCFLAGS=-g -gz")


def remove_written_since(stamp: Path) -> None:
    """A build that was cut short may have left half a file, which make would take for a new one."""
    started = stamp.stat().st_mtime_ns
    for path in list(stamp.parent.rglob("*")):
        if path != stamp and path.is_file() and path.lstat().st_mtime_ns >= started:
            path.unlink()


def refresh(name: str, sources: str, build: Callable[[Path], str], key: str = "",
            afresh: bool = False) -> Path:
    """Run BUILD for OUT/NAME unless SOURCES are as last time.

    A new KEY starts from nothing, and so does AFRESH.
    """
    out = OUT / name
    with locked(OUT / f"{name}.lock"):
        # The stamp holds "KEY:" while a build runs, and "KEY:FINGERPRINT" once it has finished.
        stamp = out / ".stamp"
        before = stamp.read_text() if stamp.exists() and not afresh else ""
        started = f"{key}:"
        finished = started + fingerprint(TREE / path for path in sources.split())
        if before != finished:
            say(f"building {name}")
            if before == started:
                remove_written_since(stamp)
            elif not before.startswith(started):
                shutil.rmtree(out, ignore_errors=True)
            out.mkdir(exist_ok=True)
            stamp.write_text(started)
            # Show warnings, but not the list of what was compiled.
            sys.stderr.write(re.sub(r"(?m)^  [A-Z]+ +\S+\n", "", build(out)))
            stamp.write_text(finished)
    return out


def make_in(directory: str) -> Callable[[Path], str]:
    return lambda out: run(*MAKE, "-C", TREE / directory, f"O={out}")


def adapter() -> Path:
    return refresh("adapter", "tools/adapter tools/include include",
                   make_in("tools/adapter")) / "verbena"


def provider() -> Path:
    """The portable provider, which every release of libibverbs can load."""
    return refresh("provider", "tools/provider tools/include include", lambda out: run(
        *MAKE, "-C", TREE / "tools/provider", f"O={out}", "PORTABLE=1")) / "libverbena-portable.so"


def check_tool() -> Path:
    return refresh("check", "tools/check tools/include include",
                   make_in("tools/check")) / "verbena-check"


def agent() -> Path:
    return refresh("agent", "scripts/guest", make_in("scripts/guest")) / "lab-agent"


def lab_modules(kernel: Kernel) -> Path:
    """The directory of the lab's own modules, which are in scripts/guest/modules."""
    sources = TREE / "scripts/guest/modules"

    def build(out: Path) -> None:
        shutil.copytree(sources, out, dirs_exist_ok=True)
        run(*MAKE, "-C", kernel.kdir, f"M={out}", "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules")
        run("strip", "-g", *out.glob("*.ko"))

    key = digest(kernel.files.name, *(path.read_bytes() for path in sorted(sources.iterdir())))
    return cached("lab-modules", key, "building the lab's modules", build)


def modules(kernel: Kernel, checks: Sequence[str] = ()) -> list[Path]:
    """CHECKS are kbuild's settings for more warnings, such as W=1.

    With them every file is compiled again, so that no warning is missed. The code is the same, so
    later labs use that build.
    """
    out = refresh(f"modules-{kernel.name}", MODULE_SOURCES, lambda out: run(
        *MAKE, "-C", TREE, "modules", f"O={out}", f"KDIR={kernel.kdir}", *KBUILD_FLAGS, *checks),
        kernel.files.name, afresh=bool(checks)) / "modules"
    return [(out / line).with_suffix(".ko") for line in (out / "modules.order").read_text().split()]


def siw(kernel: Kernel) -> list[Path]:
    """Soft-iWARP, for Debian's kernels, which leave it out."""
    if "RDMA_SIW" in kernels.enabled(kernel.kdir):
        return []

    folder = "drivers/infiniband/sw/siw"

    def build(out: Path) -> None:
        kernels.fetch_source(kernels.series_of(kernel.release), out, folder)
        shutil.copytree(out / folder, out, dirs_exist_ok=True)
        run(*MAKE, "-C", kernel.kdir, f"M={out}", "CONFIG_RDMA_SIW=m", *KBUILD_FLAGS, "modules")

    return [cached(f"siw-{kernel.name}", digest(kernel.release), "building siw", build) / "siw.ko"]
