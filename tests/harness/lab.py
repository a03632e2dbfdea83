"""Starting a lesson of `useq lab`, talking to it, and seeing what it leaves behind."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from harness.places import GUEST, USEQ
from harness.process import NOBODY, Process

CGROUPS = Path("/sys/fs/cgroup")
PROMPT = "lab> "
NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
DURATION = r"([\d.]+)(ns|us|ms|s)"

# The cause, as `useq why` names it, and the culprit.
ANSWERS = {
    "cpu-saturation": ("cpu-saturation", "indexer"),
    "hot-thread": ("hot-thread", "storefront"),
    "throttled-cgroup": ("cpu-throttling", "catalog"),
    "memory-pressure": ("memory-pressure", "catalog"),
    "disk-tail": ("disk-saturation", "indexer"),
    "small-writes": ("small-io", "ledger"),
    "slow-sync": ("slow-sync", "ledger"),
    "lock-contention": ("lock-contention", "storefront"),
    "slow-dependency": ("dependency-wait", "ledger"),
    "listen-overflow": ("listen-overflow", "catalog"),
    "process-churn": ("process-churn", "mailer"),
    "service-chain": ("hot-thread", "ledger"),
    "rare-stall": ("stall", "catalog"),
    "deadlock": ("deadlock", "storefront"),
}


class Service(NamedTuple):
    pid: int
    port: int


def prepare_guest() -> None:
    """What systemd does on an ordinary machine."""
    if not (Path("/dev/loop-control").exists() and Path("/sys/module/ext4").exists()):
        subprocess.run(["modprobe", "--all", "loop", "fuse", "ext4"], check=True)
    (CGROUPS / "cgroup.subtree_control").write_text("+cpu +memory")


def nanoseconds(pattern: str, text: str) -> float:
    """The duration that follows the pattern's last match."""
    number, unit = re.findall(pattern + DURATION, text)[-1]
    return float(number) * NANOSECONDS[unit]


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def kernel_leftovers() -> list[object]:
    """Only for a guest, where nothing else makes these."""
    return [*CGROUPS.glob("useq-lab*"), *Path("/sys/block").glob("loop*/loop"),
            *Path("/sys/fs/ext4").glob("loop*")]


class Lab(Process):
    """Runs as root in a guest. On the host it is an ordinary user, and so makes no cgroup."""

    def __init__(self, *arguments: object, **options: Any) -> None:
        if GUEST:
            prepare_guest()
        # Through a descriptor, since that user may not be able to reach the checkout.
        with USEQ.open("rb") as binary:
            command = [str(USEQ)] if GUEST or os.geteuid() else [
                *NOBODY, f"/proc/self/fd/{binary.fileno()}"]
            super().__init__([*command, "lab", *arguments], pass_fds=[binary.fileno()], **options)

    def ready(self) -> str:
        self.wait_for(PROMPT)
        self.children = [int(pid) for pid in
                         Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()]
        self.services = {name: Service(int(pid), int(port)) for name, pid, port in
                         re.findall(r"^  (\w+) +(\d+) +(\d+)", self.stdout, re.M)}
        return self.stdout

    def type(self, line: str) -> str:
        """The reply, with its paragraphs unwrapped."""
        seen = len(self.stdout)
        assert self.popen.stdin
        self.popen.stdin.write(line.encode() + b"\n")
        self.popen.stdin.flush()
        self.wait_until(lambda: self.stdout[seen:].endswith("\n" + PROMPT))
        return " ".join(self.stdout[seen:].partition("\n")[2].removesuffix(PROMPT).split())

    def leftovers(self) -> list[object]:
        return [*filter(is_running, self.children), *(kernel_leftovers() if GUEST else [])]
