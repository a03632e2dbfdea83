"""Block devices that belong to one test, and the kernel's own count of what they did."""

import contextlib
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
        yield Disk(folder.name)
    finally:
        folder.rmdir()
