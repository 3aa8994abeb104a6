# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Products that are made once and shared between checkouts, and the running of build tools."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from . import IN_ROOT, SCRIPTS, LabError, say

# Where scripts/in-root mounts the checkout and the cache, and where this process finds them.
TREE_IN_ROOT = Path("/verbena")
CACHE_IN_ROOT = Path("/cache")
TREE = TREE_IN_ROOT if IN_ROOT else SCRIPTS.parent
CACHE = CACHE_IN_ROOT if IN_ROOT else Path(os.environ.get("VERBENA_CACHE") or Path(
    os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "verbena")).resolve()

MAKE = ("make", "-s", f"-j{len(os.sched_getaffinity(0))}")
UNUSED_LIFETIME = 24 * 3600


def communicate(argv: Sequence[str | Path], data: bytes = b"", **settings: Any
                ) -> tuple[int, bytes]:
    """Give DATA to a program, and return its status and output. Ctrl-C is passed on to it."""
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, close_fds=False,
                          **settings) as child:
        try:
            output = child.communicate(data)[0]
        except KeyboardInterrupt:
            child.send_signal(signal.SIGINT)
            child.wait()
            raise
    return child.returncode, output


def run(*argv: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    """Run a tool and return its output, which is shown only if it fails."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    status, raw = communicate(argv, stdin.encode(), cwd=cwd, env=env, stderr=subprocess.STDOUT)
    output = raw.decode(errors="replace")
    if status:
        tail = "\n".join(output.splitlines()[-60:])
        raise LabError(f"failed: {' '.join(map(str, argv))[:300]}\n{tail}")
    return output


def delegate(*argv: str | Path, data: bytes = b"", env: dict[str, str] | None = None) -> bytes:
    """Run one of the lab's own scripts, which shows its progress and explains its failures."""
    status, output = communicate(argv, data, env=env)
    if status:
        raise SystemExit(status if status > 0 else 128 - status)
    return output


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
    """The directory that MAKE fills once for KEY. Making one removes those unused for a day."""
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
                try:
                    make(path)
                except BaseException:
                    shutil.rmtree(path, ignore_errors=True)
                    raise
                done.touch()
    done.touch()
    return path


def make_image(image: Path, directory: Path, *options: str) -> None:
    run("mkfs.erofs", "--quiet", "--all-root", "-x-1", *options, image, directory)


def make_compressed_image(image: Path, directory: Path, *options: str) -> None:
    """Compress with qcow2 and not with EROFS, so that the host decompresses, at native speed."""
    raw = image.with_suffix(".raw")
    make_image(raw, directory, *options)
    run("qemu-img", "convert", "-c", "-W", "-f", "raw", "-O", "qcow2", "-o",
        "compression_type=zstd", raw, image)
    raw.unlink()


def extract_compressed_image(image: Path, directory: Path) -> None:
    raw = directory.with_suffix(".raw")
    run("qemu-img", "convert", "-f", "qcow2", "-O", "raw", image, raw)
    run("fsck.erofs", f"--extract={directory}", "--no-preserve", raw)
    raw.unlink()
