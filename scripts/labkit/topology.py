# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The command lines of a lab's adapters and QEMUs, and so how they are wired together."""

import dataclasses
import json
import os
import re
from pathlib import Path

from . import numa, providers, strict
from .disks import port_name
from .kvm import has_kvm
from .options import Options
from .parts import Parts
from .systems import System

# SysRq is dead after a panic, so the kernel itself must show its CPUs' stacks and blocked tasks.
PANIC_PRINT = 0x40 | 0x80
# The devices that a guest makes for itself, on an ordinary network interface.
ON_VIRTIO_NET = ("local", "rxe", "siw")

# As `verbena attach-args` prints them: QEMU keeps the device through being stopped, and refuses
# to migrate or save the guest. Documentation/recovery.rst says why.
DEVICE_SAFEGUARDS = [
    "-global", f"vfio-user-pci.x-msg-timeout={24 * 60 * 60 * 1000}",
    "-object", "memory-backend-ram,id=verbena.migration-blocker-ram,size=64K",
    "-device", "ivshmem-plain,id=verbena.migration-blocker,master=off,"
               "memdev=verbena.migration-blocker-ram"]


def escape(path: Path | str) -> str:
    return str(path).replace(",", ",,")


@dataclasses.dataclass(frozen=True)
class Topology:
    directory: Path
    options: Options
    parts: Parts
    system: System

    def nodes_with(self, *devices: str) -> list[int]:
        return [node for node in range(self.options.nodes)
                if self.options.device_of(node) in devices]

    def adapters(self) -> range:
        return range(min(self.options.adapters, len(self.nodes_with("verbena"))))

    def adapter_of(self, node: int) -> int:
        attached = self.nodes_with("verbena")
        return attached.index(node) % len(self.adapters()) if node in attached else 0

    def control(self, adapter: int) -> Path:
        return self.directory / f"adapter{adapter}.sock"

    def socket(self, node: int, rail: int) -> Path:
        """A Verbena node's vfio-user socket, or the Ethernet stream of a node on virtio-net."""
        return self.directory / f"{port_name(node, rail)}.sock"

    def adapter_command(self, adapter: int) -> list[str]:
        options = self.options
        # The guests are all one user's, and a standby must be able to replace a hung node.
        argv = [str(self.parts.adapter), "serve", "--control", str(self.control(adapter)),
                "--address-guard", "off"]
        card = [f"card={options.card.replace(',', ',,')}"] if options.card else []
        for rail in range(options.rails):
            network = [f"network=rail{rail}"] if rail else []
            for node in self.nodes_with("verbena"):
                if self.adapter_of(node) != adapter:
                    continue
                argv += ["--port", ",".join([
                    str(self.socket(node, rail)), f"name={port_name(node, rail)}",
                    f"transport={options.transport}", *network, *card,
                    *strict.port_options(options), *options.port_option])]
            uplinks = [f"{self.socket(node, rail)},server"
                       for node in self.nodes_with(*ON_VIRTIO_NET) if adapter == 0]
            if options.taps:
                argv += ["--uplink", f"tap:{options.taps[adapter]}"]
            elif len(self.adapters()) > 1:
                role = ",server" if adapter == 0 else ""
                uplinks.append(f"{self.directory}/uplink{rail}.sock{role}")
            for uplink in uplinks:
                argv += ["--uplink", ",".join([f"stream:{uplink}", *network])]
        return argv + options.serve_arg

    def device(self, node: int, rail: int) -> dict[str, object]:
        """A node's device, as -device and device_add take it."""
        slot = {"id": f"rdma{rail}", "bus": f"slot{rail}"}
        if self.options.device_of(node) == "verbena":
            return {"driver": "vfio-user-pci", **slot,
                    "socket": {"type": "unix", "path": str(self.socket(node, rail))}}
        return {"driver": "virtio-net-pci", **slot, "netdev": f"net{rail}", "romfile": "",
                "mac": f"52:54:00:77:{rail:02x}:{node + 1:02x}", "rx_queue_size": 1024}

    def netdevs(self, node: int, rail: int) -> list[str]:
        """Join a node on virtio-net to the adapter or, if there is none, to the first such node."""
        def stream(name: str, peer: int, role: str) -> str:
            return f"stream,id={name},addr.type=unix,addr.path={self.socket(peer, rail)},{role}"

        if self.options.netdev:
            return [f"{self.options.netdev.replace('{node}', str(node))},id=net{rail}"]
        first, *others = self.nodes_with(*ON_VIRTIO_NET)
        if self.adapters() or node != first:
            return [stream(f"net{rail}", node, "reconnect-ms=100")]
        if len(others) == 1:
            return [stream(f"net{rail}", others[0], "server=on")]
        netdevs = [f"hubport,id=net{rail},hubid={rail}"]
        for peer in others:
            name = port_name(peer, rail)
            netdevs += [stream(name, peer, "server=on"),
                        f"hubport,id=hub-{name},hubid={rail},netdev={name}"]
        return netdevs

    def kernel_arguments(self, node: int) -> str:
        words = ["console=ttyS0 loglevel=5 printk.time=1 oops=panic sysrq_always_enabled nokaslr",
                 "mitigations=off init_on_alloc=0 audit=0 lsm=capability cryptomgr.notests",
                 "nowatchdog no_timer_check i8042.nokbd i8042.noaux log_buf_len=1M",
                 f"panic_print={PANIC_PRINT:#x}", f"NODE={node}"]
        bogomips = re.search(r"^bogomips\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text(), re.M)
        if bogomips and not has_kvm():
            # An emulated guest reads the host's TSC, but cannot calibrate it on a busy host.
            words.append(f"tsc=reliable tsc_early_khz={round(float(bogomips[1]) * 500)}")
        words.append("intel_iommu=on iommu.strict=1" if self.options.iommu else "")
        for text in self.options.append:
            only = re.match(r"(\d+):(.*)", text)
            if not only or int(only[1]) == node:
                words.append(only[2] if only else text)
        return " ".join(words)

    def storage(self) -> list[str]:
        """QEMU's disks and shared directories, in the order and with the tags that init expects."""
        argv = []
        disks = [self.directory / "disk.img", self.parts.kernel.disk, self.parts.debian,
                 self.system.disk]
        for index, disk in enumerate(filter(None, disks)):
            form = "qcow2" if disk.suffix == ".qcow2" else "raw"
            argv += ["-drive", f"if=none,id=disk{index},format={form},readonly=on,"
                               f"file.locking=off,file={escape(disk)}",
                     "-device", f"virtio-blk-pci,drive=disk{index},num-queues=1"]
        shares = {f"share{index}": path for index, path in enumerate(self.options.shares())}
        shares["logs"] = self.options.artifacts or self.directory
        if self.system.directory:
            shares["root"] = self.system.directory
        for tag, path in shares.items():
            argv += ["-virtfs", f"local,path={escape(path)},mount_tag={tag},security_model=none,"
                                f"multidevs=remap,readonly={'on' if tag == 'root' else 'off'}"]
        return argv

    def qemu_command(self, node: int) -> list[str]:
        options, kernel = self.options, self.parts.kernel
        prefix = self.directory / f"node{node}"
        machine = "q35,sata=off,smbus=off,i8042=off,vmport=off,smm=off"
        if options.iommu and has_kvm():
            machine += ",kernel-irqchip=split"  # which interrupt remapping needs
        # QEMU runs at a lower priority than the adapter. Otherwise a guest that polls its CQ could
        # take the CPU that the adapter needs to produce the completion.
        argv = ["nice", "-n", "10",
                "qemu-system-x86_64", "-name", f"node{node}", "-nodefaults", "-display", "none",
                "-machine", machine,
                *numa.machine_arguments(options),
                "-kernel", str(kernel.image), "-initrd", str(self.directory / "initrd.img"),
                "-append", self.kernel_arguments(node),
                "-qmp", f"unix:{prefix}.qmp,server=on,wait=off",
                "-chardev", f"socket,id=console,path={prefix}.console",
                "-serial", "chardev:console",
                "-chardev", f"socket,id=agent,path={prefix}.agent"]
        # Westmere has neither AVX nor fast string instructions, both of which QEMU emulates slowly.
        argv += (["-accel", "kvm", "-cpu", "host"] if has_kvm() else
                 ["-accel", "tcg", "-cpu", "Westmere,+rdrand,+rdtscp,+pdpe1gb"])
        if options.iommu:
            argv += ["-device", "intel-iommu,intremap=on,caching-mode=on"]
        argv += ["-device", "virtio-serial-pci,max_ports=2",
                 "-device", "virtserialport,chardev=agent"]
        argv += self.storage()
        for rail in range(options.rails if options.device_of(node) != "none" else 0):
            argv += ["-device", numa.slot_of_rail(options, rail)]
            if options.device_of(node) != "verbena":
                for netdev in self.netdevs(node, rail):
                    argv += ["-netdev", netdev]
            argv += ["-device", json.dumps(self.device(node, rail))]
        if options.device_of(node) == "verbena":
            argv += DEVICE_SAFEGUARDS
        if options.gdb == node:
            argv += ["-gdb", f"unix:{prefix}.gdb,server=on,wait=off"]
        return argv + [word.replace("{node}", str(node)) for word in options.qemu_arg]

    def environment(self, node: int) -> list[str]:
        options = self.options
        return [*self.system.environment(), "USER=root",
                f"TERM={os.environ.get('TERM', 'dumb')}", f"NODE={node}", f"NODES={options.nodes}",
                f"LAB_DEVICE={options.device_of(node)}", f"LAB_KERNEL={self.parts.kernel.name}",
                f"LAB_TRANSPORT={options.transport_of(node)}", f"LAB_RAILS={options.rails}",
                "LAB_LINK_OPTIONS=" + ",".join(strict.port_options(options)),
                "PRTE_MCA_plm_ssh_agent=lab-ssh", "OMPI_ALLOW_RUN_AS_ROOT=1",
                "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", providers.ENVIRONMENT, *options.env]
