"""Proofs of a symptom, or of health, that owe nothing to useq."""

import contextlib
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.process import Process


@dataclass
class Truth:
    """A figure over a span of time, and its bounds. `end` is given what `begin` returned."""
    label: str
    begin: Callable[[], float]
    end: Callable[[float], float]
    least: float = -math.inf
    most: float = math.inf

    def watch(self) -> Callable[[], tuple[bool, str]]:
        """Starts the span. The function that it returns ends it."""
        start = self.begin()

        def check() -> tuple[bool, str]:
            value = self.end(start)
            if self.least <= value <= self.most:
                return True, f"{self.label} {value:.4g}"
            return False, f"{self.label} {value:.4g} is outside {self.least:g} to {self.most:g}"
        return check


def rate(label: str, read: Callable[[], float], least: float = -math.inf,
         most: float = math.inf) -> Truth:
    """How much a figure grows in a second."""
    first = 0.0

    def begin() -> float:
        nonlocal first
        first = read()
        return time.monotonic()
    return Truth(f"{label}/s", begin, lambda start: (read() - first) / (time.monotonic() - start),
                 least, most)


def level(label: str, read: Callable[[], float], least: float = -math.inf,
          most: float = math.inf) -> Truth:
    """A figure at the end."""
    return Truth(label, time.monotonic, lambda _: read(), least, most)


def stat_of(pid: object) -> list[str]:
    """The fields of /proc/PID/stat, from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def family(pid: int) -> set[int]:
    """A process and its descendants."""
    parents = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            parents[int(name)] = int(stat_of(name)[1])
    found = {pid}
    while new := {child for child, parent in parents.items() if parent in found} - found:
        found |= new
    return found


def child_of(process: Process) -> int:
    """The only one, such as a server's worker."""
    children: set[int] = set()

    def has_one() -> bool:
        nonlocal children
        children = family(process.pid) - {process.pid}
        return len(children) == 1
    process.wait_until(has_one)
    return children.pop()


def cpu_seconds(pid: int) -> float:
    return sum(map(int, stat_of(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid: int) -> float:
    return int(stat_of(pid)[21]) * os.sysconf("SC_PAGE_SIZE") / (1 << 20)


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def lines(process: Process) -> int:
    return process.stdout.count("\n")


@dataclass
class Load:
    """A running services/visitors.py, and what it saw."""
    process: Process

    def _replies(self, since: float, path: str) -> list[tuple[float, int]]:
        rows = [line.split() for line in self.process.stdout.split("\n")[:-1]]
        return [(float(ms), int(status)) for end, ms, status, asked in rows
                if float(end) >= since and path in ("", asked)]

    def latency(self, percentile: int, least: float = 0, most: float = math.inf,
                path: str = "") -> Truth:
        """In milliseconds, of the requests that succeeded."""
        def end(since: float) -> float:
            times = sorted(ms for ms, status in self._replies(since, path) if status == 200)
            return times[(len(times) - 1) * percentile // 100] if times else math.nan
        return Truth(f"{path} p{percentile} ms".strip(), time.monotonic, end, least, most)

    def count(self, label: str, matches: Callable[[float, int], bool], least: float = 0,
              most: float = math.inf, path: str = "") -> Truth:
        return Truth(f"{path} {label}".strip(), time.monotonic,
                     lambda since: sum(matches(*reply) for reply in self._replies(since, path)),
                     least, most)

    def failures(self, least: float = 0, most: float = math.inf, path: str = "") -> Truth:
        return self.count("failures", lambda _, status: status != 200, least, most, path)

    def slow(self, ms: float, path: str = "") -> list[Truth]:
        """Most requests take this long."""
        return [self.latency(50, least=ms, path=path)]

    def tail(self, ms: float, least: int = 3, path: str = "") -> list[Truth]:
        """Most requests are fast, and some take this long."""
        return [self.latency(50, most=ms / 3, path=path),
                self.count(f"over {ms} ms", lambda took, _: took >= ms, least, path=path)]

    def hung(self, path: str = "") -> list[Truth]:
        return [self.count("served", lambda _, status: status == 200, most=0, path=path),
                self.failures(least=1, path=path)]

    def fine(self, path: str = "") -> list[Truth]:
        return [self.latency(50, most=15, path=path), self.latency(99, most=80, path=path),
                self.failures(most=0)]
