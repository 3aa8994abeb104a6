# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Products that are made once and shared between checkouts, and the running of build tools."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from . import LabError, say

# As scripts/in-root mounts them.
TREE = Path("/verbena")
CACHE = Path("/cache")

MAKE = ("make", "-s", f"-j{len(os.sched_getaffinity(0))}")
UNUSED_LIFETIME = 24 * 3600


def run(*argv: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    """Run a tool and return its output, which is shown only if it fails."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    done = subprocess.run(argv, cwd=cwd, env=env, input=stdin, text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, close_fds=False)
    if done.returncode:
        tail = "\n".join(done.stdout.splitlines()[-60:])
        raise LabError(f"failed: {' '.join(map(str, argv))[:300]}\n{tail}")
    return done.stdout


def shell(script: str, *args: str | Path, cwd: Path | None = None) -> str:
    return run("bash", "-euo", "pipefail", "-c", script, "bash", *args, cwd=cwd)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another process, which holds {path.name}")
            fcntl.flock(file, fcntl.LOCK_EX)
        # Tools inherit the lock. If we are killed, the next build waits for those still writing.
        os.set_inheritable(file.fileno(), True)
        yield


def digest(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]


def fingerprint(paths: Iterable[Path]) -> str:
    """A digest that changes when a file in or under PATHS does."""
    files = (file for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file())
    return digest(*((str(file), file.stat().st_mtime_ns) for file in files))


def cached(kind: str, key: str, title: str, make: Callable[[Path], object]) -> Path:
    """The directory that MAKE fills for KEY. Older ones stay until no lab has used them lately."""
    path = CACHE / kind / key
    done = path / ".done"
    if not done.exists():
        with locked(CACHE / f"{kind}.lock"):
            if not done.exists():
                for other in path.parent.glob("*/.done"):
                    if time.time() - other.stat().st_mtime > UNUSED_LIFETIME:
                        other.unlink()
                        shutil.rmtree(other.parent)
                if title:
                    say(title)
                shutil.rmtree(path, ignore_errors=True)
                path.mkdir(parents=True)
                make(path)
                done.touch()
    done.touch()
    return path


def make_image(image: Path, directory: Path, *options: str) -> None:
    run("mkfs.erofs", "--quiet", "--all-root", "-x-1", *options, image, directory)
