# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Add source lines to the stack traces in a console log."""

import re
import subprocess
from pathlib import Path

from .parts import Parts

FRAME = re.compile(r"([\w.]+)\+(0x[0-9a-f]+)/0x[0-9a-f]+(?: \[(\w+))?")


def source_lines(binary: Path, places: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    # A return address is just past its call, so look one byte back.
    script = [word for index, (symbol, offset) in enumerate(places) for word in (
        "-ex", f"echo \\n@{index} ",
        "-ex", f"info line *((char *)'{symbol}' + {max(int(offset, 16) - 1, 0)})")]
    output = subprocess.run(["gdb", "-nx", "-batch", *script, binary], capture_output=True,
                            text=True, errors="replace").stdout
    return {places[int(index)]: f"{re.sub(r'.*/modules-[^/]+/modules/', '', file)}:{line}"
            for index, line, file in re.findall(r'^@(\d+) ?Line (\d+) of "(.*?)"', output, re.M)}


def decode(text: str, parts: Parts) -> str:
    """TEXT with a source line after each frame whose code has debug information."""
    binaries = {module.stem.replace("-", "_"): module for module in parts.modules}
    found = FRAME.findall(text)
    if parts.kernel.name == "own":
        wanted = {module for _, _, module in found}
        own = {path.stem.replace("-", "_"): path for path in parts.kernel.kdir.rglob("*.ko")}
        binaries |= {name: own[name] for name in wanted & own.keys()}
        binaries[""] = parts.kernel.vmlinux
    lines = {}
    for name, binary in binaries.items():
        places = sorted({(symbol, offset) for symbol, offset, module in found if module == name})
        if places:
            lines[name] = source_lines(binary, places)

    def annotate(line: str) -> str:
        frame = FRAME.search(line)
        where = frame and lines.get(frame[3] or "", {}).get((frame[1], frame[2]))
        return f"{line} {where}\n" if where else f"{line}\n"

    return "".join(map(annotate, text.splitlines()))
