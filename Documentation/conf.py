# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Sphinx's settings, and a directive that includes a header's kernel-doc comments."""

import subprocess
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

TREE = Path(__file__).resolve().parent.parent

project = "Verbena"
highlight_language = "none"
html_show_copyright = False
html_theme_options = {"page_width": "1100px", "description": "An RDMA adapter for QEMU guests"}


class KernelDoc(SphinxDirective):
    """`.. kernel-doc:: FILE`, by the script that comes with Debian's kernel headers."""

    required_arguments = 1

    def run(self) -> list[Any]:
        source = TREE / self.arguments[0]
        script = min(Path("/usr/lib").glob("linux-kbuild-*/scripts/kernel-doc"))
        self.env.note_dependency(str(source))
        return self.parse_text_to_nodes(subprocess.check_output(
            [script, "-rst", "-Werror", "-sphinx-version", "8.0", source], text=True))


def setup(app: Sphinx) -> None:
    app.add_directive("kernel-doc", KernelDoc)
