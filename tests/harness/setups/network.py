"""A network that belongs to one test, and the kernel's own count of what happened on it."""

import contextlib
import ctypes
import os
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.places import GUEST
from harness.setups.devices import load_module

CLONE_NEWNET = 0x40000000
PROC = Path("/proc/thread-self")


@dataclass
class Network:
    device: str  # its loopback, under a name that no other interface has

    def counters(self) -> Counter[str]:
        """What nstat shows, such as TcpRetransSegs. Subtract two to see what happened between."""
        found: Counter[str] = Counter()
        for file in "net/snmp", "net/netstat":
            lines = [line.split() for line in (PROC / file).read_text().splitlines()]
            for (group, *names), (_, *values) in zip(lines[::2], lines[1::2]):
                found.update({group[:-1] + name: int(value) for name, value in zip(names, values)})
        return found

    def impair(self, netem: str) -> None:
        """Replaces the last impairment, with settings such as "loss 10%"."""
        assert GUEST, "network faults are made only in a guest"
        load_module("sch_netem")
        subprocess.run(["tc", "qdisc", "replace", "dev", self.device, "root", "netem",
                        *netem.split()], check=True)


@contextlib.contextmanager
def private_network() -> Iterator[Network]:
    """Moves this thread, and what it starts, to a network namespace that has only a loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    with (PROC / "ns/net").open() as original:
        if libc.unshare(CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "cannot make a network namespace")
        try:
            device = f"lo{os.urandom(4).hex()}"
            subprocess.run(["ip", "link", "set", "lo", "name", device, "up"], check=True)
            yield Network(device)
        finally:
            if libc.setns(original.fileno(), CLONE_NEWNET) != 0:
                raise OSError(ctypes.get_errno(), "cannot leave the network namespace")
