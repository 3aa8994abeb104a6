# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The guests' kernels: Debian's, the debug kernel, and a user's own build."""

import dataclasses
import re
import shutil
from pathlib import Path

from . import SCRIPTS, LabError, archive
from .cache import MAKE, cached, digest, fingerprint, make_compressed_image, run, shell

BOOT_MODULES = ("virtio_pci", "virtio_blk", "virtio_console", "erofs", "overlay", "9pnet_virtio",
                "9p")
REQUIRED = """MODULES BLK_DEV_INITRD DEVTMPFS TMPFS CONFIGFS_FS SERIAL_8250_CONSOLE PCI_MSI UNIX
    IPV6 VIRTIO_PCI VIRTIO_BLK VIRTIO_CONSOLE EROFS_FS OVERLAY_FS NET_9P_VIRTIO 9P_FS INFINIBAND
    INFINIBAND_USER_ACCESS INFINIBAND_ADDR_TRANS""".split()
# The modules of a Debian kernel that guests get, together with all that these depend on. The rest
# drive hardware that a guest does not have.
WANTED_MODULES = re.compile(r"""kernel/(arch|block|crypto|fs|kernel|lib|mm|net|virt|drivers/(
    acpi | block | char | dax | dma-buf | infiniband/(core|sw|ulp) | iommu | md | nvdimm | nvme
    | net/(bonding|ethernet/intel/e1000e?|ipvlan|netdevsim|team|vxlan|wireguard) | pci
    | scsi/device_handler | target | uio | vfio | vhost | virtio))/
    | kernel/drivers/(net|scsi)/[^/]*$""", re.X)
SUITES = {"lts": "trixie", "latest": "trixie-backports"}
ALL_SUITES = ("bookworm", *SUITES.values())
# Change this when a prepared kernel's files change, so that caches prepare them again.
LAYOUT = 3


@dataclasses.dataclass(frozen=True)
class Kernel:
    name: str
    release: str
    kdir: Path  # what modules are built against
    image: Path  # what QEMU boots
    vmlinux: Path  # what GDB reads
    files: Path  # holds the disk, and the initramfs's modules/

    @property
    def disk(self) -> Path:
        """The guests' /boot and /usr/lib/modules."""
        return self.files / "disk.qcow2"


def module_directory(files: Path, release: str) -> Path:
    return files / "disk/usr/lib/modules" / release


def installed_release(name: str) -> str:
    """The release of kernel NAME if it is installed in the root, as it is for the tests."""
    record = Path("/var/lib/lab", name)
    return record.read_text().strip() if record.exists() else ""


def series_of(release: str) -> str:
    return ".".join(release.split(".")[:2])


def fetch_source(series: str, directory: Path, *members: str) -> None:
    """Unpack Debian's source of Linux SERIES in DIRECTORY, or only the paths MEMBERS of it."""
    with archive.apt(*ALL_SUITES) as apt:
        apt("download", f"linux-source-{series}", cwd=directory)
    shell('''dpkg-deb --fsys-tarfile *.deb | tar -xO --wildcards '*/linux-source-*.tar.xz' |
                 xz -dT0 | tar -x --no-same-owner --strip-components=1 "$@"
             rm *.deb''', *(f"linux-source-{series}/{path}" for path in members), cwd=directory)


def source(name: str = "latest") -> Path:
    """The source of Debian's kernel NAME."""
    series = series_of(installed_release(name) or debian(name).release)
    return cached(f"source-{name}", series, f"fetching the source of Linux {series}",
                  lambda path: fetch_source(series, path))


def enabled(kdir: Path) -> set[str]:
    return set(re.findall(r"^CONFIG_(\w+)=[ym]$", (kdir / ".config").read_text(), re.M))


def finish(files: Path, release: str, vmlinuz: Path, kdir: Path) -> None:
    """Make the kernel's disk from the modules in FILES, and copy those that mount the root."""
    modules = module_directory(files, release)
    # Checking signatures and parsing BTF would take most of the time of an emulated boot.
    shell("find -name '*.ko' -print0 | xargs -0r strip -g -R .BTF -R .BTF.base", cwd=modules)
    run("depmod", "-b", files / "disk/usr", release)
    plan = run("modprobe", "-d", files / "disk/usr", "-S", release, "-a", "--show-depends",
               *BOOT_MODULES)
    (files / "modules").mkdir()
    for order, path in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.M))):
        shutil.copy(path, files / "modules" / f"{order:02}-{Path(path).name}")
    boot = files / "disk/boot"
    boot.mkdir()
    shutil.copy(vmlinuz, boot / f"vmlinuz-{release}")
    (boot / "vmlinuz").symlink_to(f"vmlinuz-{release}")
    shutil.copy(kdir / ".config", boot / f"config-{release}")
    make_compressed_image(files / "disk.qcow2", files / "disk")
    shutil.rmtree(files / "disk")
    (files / "release").write_text(release)


def download(name: str, directory: Path) -> str:
    """Unpack the newest packages of kernel NAME and its headers. Returns its release."""
    with archive.apt(*([SUITES[name]] if name in SUITES else ALL_SUITES)) as apt:
        served = apt("depends", "linux-headers-amd64") if name in SUITES else apt(
            "list", "linux-headers-*-amd64")
        releases = re.findall(r"linux-headers-(\d[\w.+]*(?:-\d+)?-amd64)", served)
        matching = [release for release in releases if name in (*SUITES, series_of(release))]
        if not matching:
            raise LabError(f"Debian does not serve Linux {name}; it has "
                           + ", ".join(dict.fromkeys(map(series_of, releases))))
        release: str = max(matching, key=lambda text: list(map(int, re.findall(r"\d+", text))))
        packages = [f"linux-image-{release}", f"linux-headers-{release}"]
        packages += re.findall(r"Depends: (linux-(?:base|binary|headers|kbuild|modules)-\d\S+)",
                               apt("depends", *packages))
        apt("download", *set(packages), cwd=directory)
    archive.unpack(directory)

    # The headers expect to be in /usr/src, and to find the compiler that built the kernel.
    shell(r'''sed -i "s|/usr/src/|$1/usr/src/|" Makefile
              echo 'CC = gcc' >>.kernelvariables
              sed -i "/^CONFIG_CC_VERSION_TEXT=/s/=.*/=$(gcc --version | sed -n 1p)/" \
                  include/config/auto.conf''',
          directory, cwd=directory / f"usr/src/linux-headers-{release}")
    return release


def copy_wanted_modules(prefix: Path, release: str, target: Path) -> None:
    installed = prefix / "usr/lib/modules" / release
    if not (installed / "modules.dep").exists():
        run("depmod", "-b", prefix, release)
    paths = {path.name for pattern in ("modules.order", "modules.builtin*")
             for path in installed.glob(pattern)}
    for line in (installed / "modules.dep").read_text().splitlines():
        module, dependencies = line.split(":")
        if WANTED_MODULES.match(module):
            paths.update([module, *dependencies.split()])
    target.mkdir(parents=True)
    run("xargs", "cp", "--parents", "-t", target, cwd=installed, stdin="\n".join(paths))
    shell("""find -name '*.xz' -print0 | xargs -0r -n64 -P"$(nproc)" xz -d""", cwd=target)


def extract_vmlinux(vmlinuz: Path, vmlinux: Path) -> None:
    """QEMU can boot the bare ELF image, which saves the guest from decompressing it."""
    image = vmlinuz.read_bytes()
    # The x86 boot protocol's setup_sects, payload_offset and payload_length. The payload's last
    # four bytes are its uncompressed size.
    start = (image[0x1f1] + 1) * 512 + int.from_bytes(image[0x248:0x24c], "little")
    size = int.from_bytes(image[0x24c:0x250], "little") - 4
    packed = vmlinux.with_suffix(".packed")
    packed.write_bytes(image[start:start + size])
    # zstd also reads xz, which older kernels use.
    run("zstd", "-dq", "--rm", packed, "-o", vmlinux)


def debian(name: str) -> Kernel:
    """Debian's kernel NAME, which is lts, latest or a series such as 6.1."""
    installed = installed_release(name)

    def prefix(files: Path) -> Path:
        return Path("/") if installed else files / "packages"

    def headers(files: Path, release: str) -> Path:
        return prefix(files) / f"usr/src/linux-headers-{release}"

    def prepare(files: Path) -> None:
        prefix(files).mkdir(exist_ok=True)
        release = installed or download(name, prefix(files))
        modules = prefix(files) / "usr/lib/modules" / release
        vmlinuz, *_ = [*prefix(files).glob(f"boot/vmlinuz-{release}"), modules / "vmlinuz"]
        copy_wanted_modules(prefix(files), release, module_directory(files, release))
        finish(files, release, vmlinuz, headers(files, release))
        extract_vmlinux(vmlinuz, files / "vmlinux")
        if not installed:
            shell("rm -rf boot usr/lib/modules usr/share", cwd=prefix(files))

    key = digest(installed, WANTED_MODULES.pattern, BOOT_MODULES, LAYOUT)
    files = cached(f"kernel-{name}", key, f"preparing Linux {installed or name}", prepare)
    release = (files / "release").read_text()
    return Kernel(name, release, headers(files, release), files / "vmlinux", files / "vmlinux",
                  files)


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
        finish(files, release, vmlinuz, kdir)

    key = digest(fingerprint([vmlinuz, *(kdir / path for path in paths)]), LAYOUT)
    files = cached(f"kernel-{name}", key, f"preparing Linux {release}", prepare)
    vmlinux = kdir / "vmlinux"
    image = vmlinux if "PVH" in enabled(kdir) else vmlinuz
    return Kernel(name, release, kdir, image, vmlinux, files)


def debug_tree() -> Path:
    config = SCRIPTS / "env/debug.config"
    wanted = re.findall(r"^(?:# )?CONFIG_.*", config.read_text(), re.M)
    tree = source()

    def build(kdir: Path) -> None:
        # Without ccache: the kernel's objects would push everything else out of it.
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
    # If the build directory has moved, kbuild writes our modules' files over the kernel's own.
    home = re.search(r"^export KBUILD_OUTPUT = (.*)", (kdir / "Makefile").read_text(), re.M)
    if home and Path(home[1]) != kdir:
        raise LabError(f"the kernel in {kdir} was built in {home[1]}; run make in it again")
    return built("own", kdir)
