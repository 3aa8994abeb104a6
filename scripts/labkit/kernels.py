# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The guests' kernels: Debian's two, the debug kernel, and a user's own build."""

import dataclasses
import re
import shutil
from pathlib import Path

from . import SCRIPTS, LabError
from .cache import CACHE, MAKE, cached, digest, fingerprint, locked, make_image, run, shell

BOOT_MODULES = ("virtio_pci", "virtio_blk", "virtio_console", "erofs", "overlay", "9pnet_virtio",
                "9p")
REQUIRED = """MODULES BLK_DEV_INITRD DEVTMPFS TMPFS CONFIGFS_FS SERIAL_8250_CONSOLE PCI_MSI UNIX
    IPV6 VIRTIO_PCI VIRTIO_BLK VIRTIO_CONSOLE EROFS_FS OVERLAY_FS NET_9P_VIRTIO 9P_FS INFINIBAND
    INFINIBAND_USER_ACCESS INFINIBAND_ADDR_TRANS""".split()
# Of Debian's drivers, those that a guest could have a use for.
DRIVERS = """acpi block char dax dma-buf infiniband/core infiniband/sw infiniband/ulp iommu md
    net/*.ko* net/bonding net/ipvlan net/team net/vxlan nvdimm nvme pci scsi/*.ko* target vfio
    vhost virtio""".split()


@dataclasses.dataclass(frozen=True)
class Kernel:
    name: str
    release: str
    kdir: Path  # what modules are built against
    image: Path  # what QEMU boots
    vmlinux: Path  # what GDB reads
    files: Path  # disk.img, made from disk/, and the initramfs's modules/

    @property
    def modules(self) -> Path:
        return module_directory(self.files, self.release)


def module_directory(files: Path, release: str) -> Path:
    return files / "disk/usr/lib/modules" / release


def debian_release(name: str) -> str:
    return Path("/var/lib/lab", name).read_text().strip()


def source(name: str = "latest") -> Path:
    """The source of Debian's kernel NAME."""
    series = ".".join(debian_release(name).split(".")[:2])

    def unpack(path: Path) -> None:
        with locked(CACHE / "root.lock"):
            shell('apt-get update; apt-get download "$1"', f"linux-source-{series}", cwd=path)
        shell('''dpkg-deb --fsys-tarfile *.deb | tar -xO --wildcards '*/linux-source-*.tar.xz' |
                     xz -dT0 | tar -x --no-same-owner --strip-components=1
                 rm *.deb''', cwd=path)

    return cached(f"source-{name}", series, f"fetching the source of Linux {series}", unpack)


def enabled(kdir: Path) -> set[str]:
    return set(re.findall(r"^CONFIG_(\w+)=[ym]$", (kdir / ".config").read_text(), re.M))


def finish(files: Path, release: str, vmlinuz: Path) -> None:
    """Given the modules, make the kernel's disk and pick out those that mount the root."""
    modules = module_directory(files, release)
    # Checking signatures and parsing BTF would take most of the time of an emulated boot.
    shell("find -name '*.ko' -print0 | xargs -0r strip -g -R .BTF -R .BTF.base", cwd=modules)
    run("depmod", "-b", files / "disk/usr", release)
    plan = run("modprobe", "-d", files / "disk/usr", "-S", release, "-a", "--show-depends",
               *BOOT_MODULES)
    (files / "modules").mkdir()
    for order, path in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.M))):
        shutil.copy(path, files / "modules" / f"{order:02}-{Path(path).name}")
    (files / "disk/boot").mkdir()
    shutil.copy(vmlinuz, files / "disk/boot/vmlinuz")
    make_image(files / "disk.img", files / "disk")


def debian(name: str) -> Kernel:
    release = debian_release(name)
    installed = Path("/usr/lib/modules", release)
    vmlinuz = Path(f"/boot/vmlinuz-{release}")

    def prepare(files: Path) -> None:
        modules = module_directory(files, release)
        modules.mkdir(parents=True)
        shell('''shopt -s nullglob
                 for path in modules.{order,builtin*} kernel/{arch,block,crypto,fs,lib,net} $2; do
                     [ ! -e "$path" ] || cp -r --parents "$path" "$1"
                 done
                 find "$1" -name '*.xz' -print0 | xargs -0r -n64 -P"$(nproc)" xz -d''',
              modules, " ".join(f"kernel/drivers/{path}" for path in DRIVERS), cwd=installed)
        finish(files, release, vmlinuz)
        # QEMU boots the bare ELF image, which saves the guest from decompressing it.
        image = vmlinuz.read_bytes()
        start = (image[0x1f1] + 1) * 512 + int.from_bytes(image[0x248:0x24c], "little")
        size = int.from_bytes(image[0x24c:0x250], "little") - 4
        (files / "vmlinux.zst").write_bytes(image[start:start + size])
        run("zstd", "-dq", "--rm", files / "vmlinux.zst")

    files = cached(f"kernel-{name}", digest(release, DRIVERS, BOOT_MODULES),
                   f"preparing Linux {release}", prepare)
    return Kernel(name, release, installed / "build", files / "vmlinux", files / "vmlinux", files)


def built(name: str, kdir: Path) -> Kernel:
    """The kernel that was built in KDIR."""
    vmlinuz = kdir / "arch/x86/boot/bzImage"
    if not vmlinuz.exists() or not (kdir / "modules.order").exists():
        raise LabError(f"{kdir} holds no finished x86-64 build; run `make bzImage modules` there")
    release = (kdir / "include/config/kernel.release").read_text().strip()
    paths = [Path(line).with_suffix(".ko") for line in (kdir / "modules.order").read_text().split()]

    def prepare(files: Path) -> None:
        modules = module_directory(files, release)
        (modules / "kernel").mkdir(parents=True)
        run("xargs", "-r", "cp", "--parents", "-t", modules / "kernel", cwd=kdir,
            stdin="\n".join(map(str, paths)))
        (modules / "modules.order").write_text("".join(f"kernel/{path}\n" for path in paths))
        for index in kdir.glob("modules.builtin*"):
            shutil.copy(index, modules)
        finish(files, release, vmlinuz)

    files = cached(f"kernel-{name}", fingerprint([vmlinuz, *(kdir / path for path in paths)]),
                   f"preparing Linux {release}", prepare)
    vmlinux = kdir / "vmlinux"
    image = vmlinux if "PVH" in enabled(kdir) else vmlinuz
    return Kernel(name, release, kdir, image, vmlinux, files)


def debug_tree() -> Path:
    config = SCRIPTS / "env/debug.config"
    wanted = re.findall(r"^(?:# )?CONFIG_.*", config.read_text(), re.M)
    tree = source()

    def build(kdir: Path) -> None:
        # The real compiler: these objects would only push everything else out of ccache.
        make = ("env", "CCACHE_DISABLE=1", "KBUILD_BUILD_USER=lab", "KBUILD_BUILD_HOST=verbena",
                *MAKE, "-C", str(tree), f"O={kdir}")
        shutil.copy(config, kdir / "all.config")
        run(*make, "KCONFIG_ALLCONFIG=1", "alldefconfig")
        got = (kdir / ".config").read_text().splitlines()
        lost = [line for line in wanted if line not in got and not line.startswith("#")]
        if lost:
            raise LabError(f"{config} asks for what Kconfig refused: {' '.join(lost)}")
        run(*make, "bzImage", "modules")

    return cached("debug-build", digest(tree.name, wanted),
                  "building the debug kernel, once; about 10 minutes on two cores", build)


def find(choice: str, needs: list[str]) -> Kernel:
    """The kernel for --kernel CHOICE. A user's own must have the Kconfig options NEEDS."""
    if choice == "debug":
        return built(choice, debug_tree())
    if not choice.startswith("/"):
        return debian(choice)
    kdir = Path(choice)
    if " " in choice:
        raise LabError(f"kbuild cannot work in '{choice}', which contains a space")
    missing = sorted({*REQUIRED, *needs} - enabled(kdir))
    if missing:
        raise LabError(f"the kernel in {kdir} lacks options. Add them and build it again:\n"
                       f"  scripts/config --file {kdir}/.config -e " + " -e ".join(missing))
    # Through another path, kbuild would put our modules' files on top of the kernel's own.
    home = re.search(r"^export KBUILD_OUTPUT = (.*)", (kdir / "Makefile").read_text(), re.M)
    if home and Path(home[1]) != kdir:
        raise LabError(f"the kernel in {kdir} was built in {home[1]}; run make in it again")
    return built("own", kdir)
