# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Fetch packages from any Debian suite, without installing them or changing the root."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from .cache import run, shell


@contextlib.contextmanager
def apt(*suites: str, sources: bool = False) -> Iterator[Callable[..., str]]:
    """A function that runs `apt ARG...` with SUITES of the root's mirror as its only sources."""
    mirror = Path("/etc/apt/sources.list").read_text().split()[1]
    with tempfile.TemporaryDirectory() as state:
        Path(state, "lists").mkdir()
        Path(state, "sources.list").write_text("".join(
            f"{kind} {mirror} {suite} main\n"
            for suite in suites for kind in (["deb", "deb-src"] if sources else ["deb"])))
        settings = [f"Dir::Etc::SourceList={state}/sources.list", f"Dir::Cache={state}",
                    f"Dir::State::Lists={state}/lists", "Dir::State::status=/dev/null",
                    "Acquire::Languages=none", "Apt::Cmd::Disable-Script-Warning=true"]

        def command(*args: str, cwd: Path | None = None) -> str:
            return run("apt", "-q", *(f"-o{setting}" for setting in settings), *args, cwd=cwd)

        command("update", "--error-on=any")
        yield command


def unpack(directory: Path) -> None:
    """Replace the packages in DIRECTORY by their files. As in the root, /lib is /usr/lib."""
    shell('''mkdir -p usr/lib
             ln -s usr/lib lib
             for package in *.deb; do
                 dpkg-deb --fsys-tarfile "$package" |
                     tar -x --no-same-owner --keep-directory-symlink
                 rm "$package"
             done''', cwd=directory)
