# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Make the lab installable: the verbena-lab package, and the container image.

Both hold this tree, with a directory `prebuilt` in it that has all that a lab on the default kernel
needs: QEMU and Python with their libraries, the kernel, the guests' disk and Verbena's own parts.
So they need no network and no compiler, and each version of everything is fixed when they are made.
"""

import argparse
import pickle
import re
import shutil
import sys
import tempfile
from pathlib import Path

from . import SCRIPTS, LabError, options, parts, say, systems
from .cache import CACHE, TREE, cached, delegate, digest, run, shell
from .layer import place
from .tools import PREBUILT

HOME = "usr/lib/verbena-lab"
VERSION = re.findall(r"\((.*?)\)", (TREE / "debian/changelog").read_text())[0]


def running_root() -> Path:
    """A Debian with only the programs that a lab runs on the host."""
    def make(path: Path) -> None:
        delegate(SCRIPTS / "env/copy-root", path / "root", "--only", "running")

    return cached("running-root", digest(systems.package_set("running")),
                  "making a root for running labs", make) / "root"


def copy_parts(home: Path) -> parts.Parts:
    """Build a lab that has every kind of device, and copy what it runs from."""
    parser = argparse.ArgumentParser()
    options.add_to(parser)
    every_device = parser.parse_args(["--device", ",".join(options.DEVICES)], options.Options())
    built = parts.build_all(every_device, systems.debian_disk([], only_guests=True))

    def files(of: parts.Parts) -> list[Path]:
        return list(filter(None, [of.kernel.image, of.kernel.disk, of.debian, of.layer, of.adapter,
                                  *of.modules]))

    copies = built.seen_from_outside(home, home / PREBUILT.name)
    for source, target in zip(files(built), files(copies)):
        target.parent.mkdir(parents=True, exist_ok=True)
        run("cp", "-r", source, target)
    (home / PREBUILT.name / parts.PREBUILT_PARTS).write_bytes(pickle.dumps(built))
    return built


def stage_lab(stage: Path, tools: Path) -> None:
    """Put all but the programs of TOOLS in STAGE, at the paths where it is installed."""
    home = stage / HOME
    home.mkdir(parents=True)
    shell('tar -c --exclude=./build --exclude="./.*" --exclude=__pycache__ . | tar -x -C "$1"',
          home, cwd=TREE)
    built = copy_parts(home)
    (home / PREBUILT.name / "versions").write_text(
        f"verbena {VERSION}\nlinux {built.kernel.release}\n"
        f"\n# On the host\n{systems.versions(tools)}"
        f"\n# In the guests\n{built.debian.with_name('versions').read_text()}")
    # The installed tree is read-only, so Python cannot keep its compiled files later.
    run("python3", "-E", "-m", "compileall", "-q", "--invalidation-mode=unchecked-hash",
        "-s", stage, "-p", "/", home / "scripts/labkit")
    place(stage, "usr/bin/verbena-lab").symlink_to("../lib/verbena-lab/scripts/lab")
    place(stage, "usr/lib/python3/dist-packages/pytest_verbena.py").symlink_to(
        "../../verbena-lab/scripts/pytest_verbena.py")
    shutil.copy(TREE / "debian/copyright", place(stage, "usr/share/doc/verbena-lab/copyright"))
    run("chmod", "-R", "a+rX,go-w", stage)


def stage_package(stage: Path) -> None:
    tools = running_root()
    stage_lab(stage, tools)
    root = stage / HOME / PREBUILT.name / "root"
    root.mkdir()
    run("cp", "-a", tools / "usr", root)
    # A copy of su or mount must not become a setuid program on the user's machine.
    run("chmod", "-R", "a-s,a+rX,go-w", root)


def make_directory(stage: Path, out: Path) -> None:
    """The package's files, unpacked. They work from any place."""
    stage_package(stage)
    shutil.rmtree(out, ignore_errors=True)
    shutil.move(stage, out)


def make_package(stage: Path, out: Path) -> None:
    stage_package(stage)
    size = run("du", "-sk", stage).split()[0]
    control = (TREE / "debian/verbena-lab.control").read_text()
    place(stage, "DEBIAN/control").write_text(
        f"Version: {VERSION}\nInstalled-Size: {size}\n{control}")
    run("chmod", "755", stage / "DEBIAN")
    # Most of it is compressed already, and xz would take minutes to find that out.
    run("dpkg-deb", "--root-owner-group", "-Zzstd", "-z3", "--build", stage, out)


def make_container_image(stage: Path, out: Path) -> None:
    """The root for running labs is the image's own system, to which apt can add."""
    tools = running_root()
    stage_lab(stage, tools)
    (stage / HOME / PREBUILT.name / "root").symlink_to("../../../..")
    (stage / "work").mkdir()
    layout = stage.with_name("layout")
    image = ["--image", f"{layout}:{VERSION}"]
    run("umoci", "init", "--layout", layout)
    run("umoci", "new", *image)
    for layer in tools, stage:
        run("umoci", "insert", *image, layer, "/")
    run("umoci", "config", *image, "--config.workingdir=/work", "--config.cmd=verbena-lab",
        "--config.cmd=demo", f"--config.env=PATH={':'.join(systems.STANDARD_PATH)}",
        "--config.label=org.opencontainers.image.title=verbena-lab",
        f"--config.label=org.opencontainers.image.version={VERSION}")
    run("umoci", "gc", "--layout", layout)
    run("tar", "-cf", out, "-C", layout, ".")


def main() -> int:
    products = {"deb": (make_package, f"build/deb/verbena-lab_{VERSION}_amd64.deb"),
                "image": (make_container_image, f"build/image/verbena-lab-{VERSION}.oci.tar"),
                "directory": (make_directory, "build/verbena-lab")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("product", choices=products)
    make, name = products[parser.parse_args().product]
    (TREE / name).parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=CACHE, prefix="bundle.") as work:
            make(Path(work, "stage"), TREE / name)
    except LabError as error:
        say(str(error))
        return 1
    print(name)
    return 0


if __name__ == "__main__":
    sys.exit(main())
