# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The disk that is made for each lab: the lab's own files, and the settings of this run."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from .cache import make_image, run
from .layer import place
from .options import Options


def port_name(node: int, rail: int) -> str:
    return f"node{node}r{rail}" if rail else f"node{node}"


def hosts_file(options: Options) -> str:
    lines = ["127.0.0.1 localhost", "::1 ip6-localhost"]
    for node in range(options.nodes):
        for rail in range(options.rails):
            lines += [f"192.168.{77 + rail}.{node + 1} {port_name(node, rail)}",
                      f"fd77:{rail}::{node + 1} {port_name(node, rail)}-ip6"]
    return "\n".join(lines) + "\n"


def ssh_variables(environment: list[str]) -> str:
    """The arguments of sshd's SetEnv. It takes the first value of a name, and no line breaks."""
    return " ".join('"' + re.sub(r'(["\\])', r"\\\1", variable) + '"'
                    for variable in reversed(environment) if "\n" not in variable) + "\n"


def make_lab_disk(directory: Path, options: Options, layer: Path,
                  environment: Callable[[int], list[str]]) -> None:
    """Make disk.img and initrd.img in DIRECTORY. As copies, they outlast later builds."""
    stage = directory / "stage"
    shutil.copytree(layer, stage, symlinks=True)
    shutil.copy(stage / "boot/initrd.img", directory)
    # The test runner's programs, which would start slowly from a shared directory.
    for programs in filter(None, os.environ.get("VERBENA_LAB_PROGRAMS", "").split(":")):
        for program in Path(programs).iterdir():
            if program.is_file() and os.access(program, os.X_OK):
                shutil.copy(program, stage / "usr/local/bin")
    place(stage, "etc/hosts").write_text(hosts_file(options))
    place(stage, "etc/resolv.conf").write_text("")

    settings = stage / "etc/lab"
    (settings / "shares").write_bytes(b"".join(bytes(path) + b"\n" for path in options.shares()))
    (settings / "root").write_text("disk\n" if options.image else "share\n" if options.root else
                                   "debian\n")
    if options.udev:
        (settings / "udev").touch()
    for node in range(options.nodes):
        (settings / f"environment{node}").write_bytes(os.fsencode(ssh_variables(environment(node))))
    run("chmod", "-R", "a+rX,go-w", stage)
    # A new key for each lab, as both host key and root's key. ssh-keygen would fail for a user who
    # is not in /etc/passwd, which is common in containers.
    run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out",
        settings / "ssh_key")
    (settings / "ssh_key").chmod(0o600)
    make_image(directory / "disk.img", stage)
    shutil.rmtree(stage)
