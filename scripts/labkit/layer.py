# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The lab's own files for the guests, which lie on top of whatever root those have."""

import shutil
from pathlib import Path

from . import SCRIPTS, build, kernels, providers
from .cache import cached, digest, extract_compressed_image, fingerprint, run, shell
from .kernels import Kernel

# The files that guests get as they are, each at its path in this directory.
FILES = SCRIPTS / "guest/files"


def place(stage: Path, path: str) -> Path:
    """PATH in STAGE, whose directory exists from now on."""
    (stage / path).parent.mkdir(parents=True, exist_ok=True)
    return stage / path


def add_modules(stage: Path, kernel: Kernel, modules: list[Path]) -> None:
    """Install our modules, with an index that covers them and the kernel's."""
    target = stage / "usr/lib/modules" / kernel.release
    (target / "updates").mkdir(parents=True)
    for module in modules:
        run("strip", "-g", "-o", target / "updates" / module.name, module)

    def index(path: Path) -> None:
        extract_compressed_image(kernel.disk, path / "disk")
        everything = kernels.module_directory(path, kernel.release)
        (everything / "updates").symlink_to(target / "updates")
        run("depmod", "-b", path / "disk/usr", kernel.release)
        for file in everything.glob("modules.*"):
            file.rename(path / file.name)
        shutil.rmtree(path / "disk")

    # depmod takes seconds, and its answer seldom changes with the code.
    facts = shell("for field in name depends alias softdep; do modinfo -F $field \"$@\"; done",
                  *modules) if modules else ""
    for file in cached("module-index", digest(kernel.files, facts), "", index).glob("modules.*"):
        shutil.copy(file, target)


def make_initrd(initrd: Path, stage: Path, kernel: Kernel) -> None:
    shutil.copytree(kernel.files / "modules", stage / "modules")
    shutil.copy(build.lab_modules(kernel) / "lab_append.ko", stage)
    shutil.copy("/usr/bin/busybox", stage)
    shutil.copy(SCRIPTS / "guest/init", stage)
    shell('find . | cpio --quiet -o -H newc -R 0:0 >"$1"', initrd, cwd=stage)
    shutil.rmtree(stage)


def make(kernel: Kernel, modules: list[Path]) -> Path:
    programs = [build.agent(), build.adapter(), build.check_tool(), *SCRIPTS.glob("guest/lab-*")]
    provider = build.provider()

    def fill(out: Path) -> str:
        stage = out / "files"
        shutil.rmtree(stage, ignore_errors=True)
        shutil.copytree(FILES, stage, symlinks=True)
        shutil.copy("/usr/bin/busybox", stage / "usr/local/libexec/lab")
        make_initrd(place(stage, "boot/initrd.img"), out / "initrd", kernel)
        add_modules(stage, kernel, modules)
        for program in programs:
            shutil.copy(program, stage / "usr/local/bin")
        shutil.copy(build.lab_modules(kernel) / "lab_meter.ko", stage / "usr/local/libexec/lab")
        for name in "lab", "lab-daemon", "lab-login", "lab-sync", "lab-ctl", "lab-ssh":
            place(stage, f"usr/local/bin/{name}").symlink_to("lab-agent")
        providers.install(provider, stage)
        return ""

    name = f"guest-files-{kernel.name}-{digest(*(module.name for module in modules))[:4]}"
    key = digest(kernel.files, fingerprint([*programs, provider, *modules]))
    sources = "scripts/guest scripts/labkit/layer.py scripts/labkit/providers.py"
    return build.refresh(name, sources, fill, key) / "files"
