# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The guests' root file system: the lab's Debian, this machine's own, a directory or an image."""

import dataclasses
import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import IN_ROOT, SCRIPTS, LabError
from .cache import cached, communicate, delegate, digest, make_compressed_image, run, shell
from .options import Options
from .tools import callers_path

STANDARD_PATH = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"]
# Links to Debian's ip, rdma, modprobe and so on, for a root that lacks its own.
SPARE_TOOLS = "/usr/local/libexec/lab/bin"
NOT_IN_GUESTS = "|".join([
    # Each entry here is a library that every verbs program loads, so the lab lists its own.
    "^etc/libibverbs.d/.",
    "^usr/(lib/modules|src/linux-[^/]*)/.",
    "^usr/bin/(skopeo|umoci)$",
    # 200 MB that UCX needs only for AMD's GPUs.
    "^usr/lib/[^/]*/(libLLVM-17|libamd_comgr|libamdhip64|ucx/lib[a-z_]*_rocm)"])


@dataclasses.dataclass(frozen=True)
class System:
    """A root that guests get as a shared directory, as a disk, or else from the lab's Debian."""

    directory: Path | None = None
    disk: Path | None = None
    variables: dict[str, str] = dataclasses.field(default_factory=dict)

    def environment(self) -> list[str]:
        path = STANDARD_PATH
        if self.directory or self.disk:
            own = self.variables.get("PATH", "").split(":")
            path = [*filter(None, own), *path, "/sbin", "/bin", SPARE_TOOLS]
        variables = {"HOME": "/root", **self.variables, "PATH": ":".join(dict.fromkeys(path))}
        return [f"{name}={value}" for name, value in variables.items()]


def package_set(section: str, packages: Sequence[str] = ()) -> list[str]:
    """What a copy of the root has, once it is given a SECTION of packages.list and PACKAGES."""
    listed = shell('. "$1"; listed "$2"', SCRIPTS / "env/common.sh", section)
    return sorted({*Path("/var/lib/lab/packages").read_text().split(), *listed.split(), *packages})


def versions(root: Path) -> str:
    """A line for each package that is installed in ROOT."""
    return run("dpkg-query", f"--root={root}", "--show", "--showformat=${Package} ${Version}\n")


def debian_disk(packages: list[str], only_guests: bool = False) -> Path:
    """The lab's root with the guests' packages and PACKAGES. ONLY_GUESTS leaves out all others."""
    only = ["--only"] if only_guests else []
    copy_root = SCRIPTS / "env/copy-root"

    def make(path: Path) -> None:
        delegate(copy_root, path / "root", *only, "guests", *packages)
        make_compressed_image(path / "disk.qcow2", path / "root",
                              f"--exclude-regex={NOT_IN_GUESTS}")
        (path / "versions").write_text(versions(path / "root"))
        shutil.rmtree(path / "root")

    key = digest(package_set("guests", packages), only, NOT_IN_GUESTS)
    return cached("guest-disk", key, "making the guests' root disk", make) / "disk.qcow2"


def image(reference: str) -> System:
    # skopeo refuses to work without a policy on signatures. Most machines have none, and Docker
    # checks none.
    policies = "/etc/containers/policy.json", "~/.config/containers/policy.json"
    has_policy = any(os.path.exists(os.path.expanduser(path)) for path in policies)
    skopeo = ["skopeo", *([] if has_policy else ["--insecure-policy"])]
    status, output = communicate([*skopeo, "inspect", "--config", reference],
                                 stderr=subprocess.STDOUT)
    text = output.decode(errors="replace").strip()
    if status:
        raise LabError(f"cannot read the image {reference}: {text}")
    config = json.loads(text[text.index("{"):])
    if (config.get("os"), config.get("architecture")) != ("linux", "amd64"):
        raise LabError(f"{reference} is for {config.get('os')}/{config.get('architecture')}, and "
                       "the guests are linux/amd64")

    def unpack(path: Path) -> None:
        run(*skopeo, "copy", "--quiet", "--remove-signatures", reference,
            f"oci:{path}/layout:image")
        # Only the real root user can give files their owners. For others, all are root's.
        keeps_owners = Path("/proc/self/uid_map").read_text().split()[2] != "1" and not os.geteuid()
        run("umoci", "raw", "unpack", *([] if keeps_owners else ["--rootless"]), "--image",
            "layout:image", "root", cwd=path)
        if not keeps_owners:
            run("chmod", "-R", "u+rwX", path / "root")
        run("mkfs.erofs", "--quiet", "-x-1", *([] if keeps_owners else ["--all-root"]),
            path / "disk.img", path / "root")
        run("rm", "-rf", path / "layout", path / "root")

    disk = cached("image", digest(config["rootfs"]), f"unpacking {reference}", unpack) / "disk.img"
    variables = config.get("config", {}).get("Env") or []
    return System(disk=disk, variables=dict(entry.partition("=")[::2] for entry in variables))


def find(options: Options) -> System:
    if options.image:
        return image(options.image)
    if options.root == Path("/"):
        kept = {name: os.environ[name] for name in os.environ.keys() & {"HOME", "LD_LIBRARY_PATH"}}
        return System(Path("/host" if IN_ROOT else "/"),
                      variables=kept | {"PATH": ":".join(callers_path())})
    return System(options.root)
