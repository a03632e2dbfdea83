"""Block devices that belong to one test, and the kernel's own count of what they did."""

import contextlib
import itertools
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.places import GUEST

STAT_FIELDS = ("reads", "read_merges", "read_sectors", "read_ms", "writes", "write_merges",
               "write_sectors", "write_ms", "in_flight", "busy_ms", "weighted_ms", "discards",
               "discard_merges", "discard_sectors", "discard_ms", "flushes", "flush_ms")
SCSI_DRIVER = Path("/sys/bus/pseudo/drivers/scsi_debug")
NVME_TARGET = Path("/sys/kernel/config/nvmet")
serial_numbers = itertools.count(100)


@dataclass
class Disk:
    name: str

    @property
    def path(self) -> str:
        return f"/dev/{self.name}"

    def counters(self) -> Counter[str]:
        """The disk's line of /proc/diskstats. Subtract two to see what happened between them."""
        values = Path("/sys/block", self.name, "stat").read_text().split()
        return Counter(dict(zip(STAT_FIELDS, map(int, values))))

    def tune(self, setting: str, value: object) -> None:
        assert GUEST, "a queue's settings outlive the test, so they are changed only in a guest"
        Path("/sys/block", self.name, "queue", setting).write_text(str(value))


def dd(disk: Disk, size: int, count: int, *options: str) -> list[str]:
    """The command that reads `count` blocks, past the page cache."""
    return ["dd", f"if={disk.path}", "of=/dev/null", "iflag=direct", f"bs={size}",
            f"count={count}", "status=none", *options]


def load_module(name: str, *parameters: str) -> None:
    assert GUEST, "modules are loaded only in a guest"
    if not Path("/sys/module", name).exists():
        subprocess.run(["modprobe", name, *parameters], check=True)


@contextlib.contextmanager
def loop_device(backing: Path, size: int = 64 << 20) -> Iterator[Disk]:
    if GUEST:
        load_module("loop")
    if not os.path.exists("/dev/loop-control"):
        pytest.skip("this kernel has no loop devices")
    with backing.open("wb") as file:
        file.truncate(size)
    path = subprocess.check_output(["losetup", "--find", "--show", backing], text=True).strip()
    try:
        # udev reads a new device, and those reads are not the test's.
        if os.path.exists("/run/udev/control") and shutil.which("udevadm") and not GUEST:
            subprocess.run(["udevadm", "settle"], check=False)
        yield Disk(os.path.basename(path))
    finally:
        subprocess.run(["losetup", "--detach", path], check=True)


@contextlib.contextmanager
def null_disk(name: str = "nulldisk", **settings: object) -> Iterator[Disk]:
    """A null_blk device, in a guest. The settings are its files in configfs."""
    load_module("null_blk", "nr_devices=0")
    if not os.path.ismount("/sys/kernel/config"):
        subprocess.run(["mount", "-t", "configfs", "none", "/sys/kernel/config"], check=True)
    folder = Path("/sys/kernel/config/nullb", name)
    folder.mkdir()
    try:
        for setting, value in [("size", 1024), *settings.items(), ("power", 1)]:
            (folder / setting).write_text(str(value))
        # An older kernel names the device by its number.
        yield Disk(name if Path("/sys/block", name).exists()
                   else f"nullb{int((folder / 'index').read_text())}")
    finally:
        folder.rmdir()


@contextlib.contextmanager
def mapped(target: str, arguments: str, sectors: int = 65536) -> Iterator[Disk]:
    """A device-mapper device with one target, in a guest."""
    load_module({"linear": "dm_mod", "striped": "dm_mod", "thin": "dm_thin_pool",
                 "thin-pool": "dm_thin_pool"}.get(target, f"dm_{target}"))
    name, others = f"{target}{next(serial_numbers)}", set(Path("/sys/block").glob("dm-*"))
    subprocess.run(["dmsetup", "create", "--noudevsync", "--table",
                    f"0 {sectors} {target} {arguments}", name], check=True)
    try:
        [folder] = set(Path("/sys/block").glob("dm-*")) - others
        yield Disk(folder.name)
    finally:
        subprocess.run(["dmsetup", "remove", "--noudevsync", name], check=True)


@contextlib.contextmanager
def array(level: str, members: list[Disk]) -> Iterator[Disk]:
    """An md array in a guest, of 32 MiB from each member. Its chunks, if any, are 16 KiB."""
    load_module("raid456" if level == "raid5" else level)
    disk = Disk(f"md{next(serial_numbers)}")
    Path("/sys/module/md_mod/parameters/new_array").write_text(disk.name)
    settings: list[tuple[str, object]] = [
        ("metadata_version", "none"), ("level", level), ("raid_disks", len(members)),
        ("chunk_size", 16 << 10), ("component_size", 32768), ("resync_start", "none")]
    if level == "raid10":
        settings += [("layout", 0x102)]
    for slot, member in enumerate(members):
        settings += [("new_dev", Path("/sys/block", member.name, "dev").read_text()),
                     (f"dev-{member.name}/size", 32768), (f"dev-{member.name}/slot", slot)]
    for name, value in [*settings, ("array_state", "active")]:
        Path("/sys/block", disk.name, "md", name).write_text(str(value))
    try:
        # The first to open it reads its partition table.
        Path(disk.path).open("rb").close()
        yield disk
    finally:
        Path("/sys/block", disk.name, "md/array_state").write_text("clear")


@contextlib.contextmanager
def nvme_namespace(backing: Disk) -> Iterator[tuple[Disk, Disk]]:
    """A namespace with native multipath: the disk that users see, and its path's hidden one."""
    load_module("nvme_loop")
    name, others = str(next(serial_numbers)), set(Path("/sys/class/nvme").iterdir())
    subsystem, port = NVME_TARGET / "subsystems" / name, NVME_TARGET / "ports" / name
    with contextlib.ExitStack() as stack:
        for folder in (subsystem, subsystem / "namespaces/1", port):
            folder.mkdir()
            stack.callback(folder.rmdir)
        (subsystem / "attr_allow_any_host").write_text("1")
        (subsystem / "namespaces/1/device_path").write_text(backing.path)
        (subsystem / "namespaces/1/enable").write_text("1")
        (port / "addr_trtype").write_text("loop")
        (port / "addr_traddr").write_text(name)
        (port / "subsystems" / name).symlink_to(subsystem)
        stack.callback((port / "subsystems" / name).unlink)
        Path("/dev/nvme-fabrics").write_text(f"transport=loop,traddr={name},nqn={name}")
        [controller] = set(Path("/sys/class/nvme").iterdir()) - others
        stack.callback((controller / "delete_controller").write_text, "1")
        disk = Disk(f"{controller.name}n1")
        path = Disk(f"{controller.name}c{controller.name.removeprefix('nvme')}n1")
        # The scan ends by reading the partition table, and opening the disk waits for that.
        while not (Path(disk.path).exists() and path.counters()["reads"]):
            os.sched_yield()
        Path(disk.path).open("rb").close()
        yield disk, path


def scsi_disk() -> Disk:
    load_module("scsi_debug", "dev_size_mb=16")
    load_module("sd_mod")
    while not (found := list(SCSI_DRIVER.glob("adapter0/host*/target*/*/block/*"))) or \
            not Path("/dev", found[0].name).exists():
        os.sched_yield()
    return Disk(found[0].name)


def set_scsi(**settings: object) -> None:
    for name, value in settings.items():
        (SCSI_DRIVER / name).write_text(str(value))
