# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Run QEMU, Python and the adapter from the lab's Debian root, without entering that root.

Entering takes a mount namespace, which containers forbid. Here each program is started through the
root's dynamic loader instead, so a running lab needs no privilege at all.
"""

import os
import shutil
from pathlib import Path

from . import IN_ROOT, SCRIPTS
from .cache import CACHE, delegate, run

WRAPPERS = SCRIPTS / "env/bin"
# In the verbena-lab package and image, this directory of the tree holds a built lab.
PREBUILT = SCRIPTS.parent / "prebuilt"
INSTALLED = not IN_ROOT and PREBUILT.exists()
ROOT = (PREBUILT if INSTALLED else CACHE) / "root"


def use_root_tools(argv: list[str]) -> None:
    """Return once Python and the tools on PATH are the root's; until then, start again as ARGV."""
    if IN_ROOT or os.environ.get("VERBENA_TOOLS") == str(ROOT):
        return
    if not INSTALLED:
        delegate(SCRIPTS / "env/root", CACHE, "--lean")
    os.environ["VERBENA_TOOLS"] = str(ROOT)
    os.environ["PATH"] = f"{WRAPPERS}:{os.environ.get('PATH', os.defpath)}"
    os.execv(WRAPPERS / "python3", ["python3", *argv])


def callers_path() -> list[str]:
    return [entry for entry in os.get_exec_path() if entry != str(WRAPPERS)]


def runnable(program: Path, directory: Path) -> Path:
    """PROGRAM, which was built in the root, in a form that runs here. It may go in DIRECTORY.

    A wrapper would not do for the adapter, which executes its own file again when it reloads.
    """
    if IN_ROOT:
        return program
    copy = Path(shutil.copy(program, directory))
    libraries = ROOT / "usr/lib/x86_64-linux-gnu"
    run("patchelf", "--set-interpreter", libraries / "ld-linux-x86-64.so.2", copy)
    run("patchelf", "--force-rpath", "--set-rpath", libraries, copy)
    return copy
