"""One measurement of one tool."""

import contextlib
import json
import math
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ATTACHMENTS = ("anon_inode:bpf_link", "anon_inode:bpf-link", "anon_inode:[perf_event]")
SETTLE_SECONDS = 0.4
TIMEOUT_SECONDS = 60
SPELL_SECONDS = 0.6


class ToolFailed(Exception):
    pass


class StartUp(NamedTuple):
    wall_ms: float
    cpu_ms: float
    peak_mib: float


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def cpu_seconds(pid: int) -> float:
    """The kernel's id for another process's clock is made from its pid."""
    return time.clock_gettime(~pid << 3 | 2)


def start_up(command: list[str]) -> StartUp:
    # A child's peak starts at its parent's size, so the parent is `time`, which is tiny.
    with tempfile.NamedTemporaryFile("r") as peak_kib, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        child = subprocess.Popen(["/usr/bin/time", "-f", "%M", "-o", peak_kib.name, *command],
                                 stdout=subprocess.DEVNULL, stderr=errors)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - began
        if child.returncode:
            errors.seek(0)
            raise ToolFailed(last_line(errors.read()))
        return StartUp(wall * 1000, (usage.ru_utime + usage.ru_stime) * 1000,
                       int(peak_kib.read()) / 1024)


def count_attachments(pid: int) -> int:
    count = 0
    for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(descriptor) in ATTACHMENTS
    return count


def wait_until_attached(tool: "subprocess.Popen[bytes]") -> None:
    """Tools announce themselves before they attach, or not at all, so this asks the kernel."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    before = 0
    while tool.poll() is None:
        time.sleep(SETTLE_SECONDS)
        attached = count_attachments(tool.pid)
        if attached and attached == before:
            return
        if time.monotonic() > deadline:
            raise ToolFailed("it attached nothing")
        before = attached


@contextlib.contextmanager
def tracing(command: list[str]) -> Iterator[int]:
    """Gives the tool's pid."""
    with tempfile.TemporaryFile("w+") as errors:
        tool = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        try:
            wait_until_attached(tool)
            yield tool.pid
            ended_early = tool.poll() is not None
            tool.send_signal(signal.SIGINT)
            # bpftrace can miss a signal that comes between two of its polls.
            with contextlib.suppress(subprocess.TimeoutExpired):
                tool.wait(SETTLE_SECONDS * 5)
            tool.send_signal(signal.SIGINT)
            if tool.wait(TIMEOUT_SECONDS) != 0 or ended_early:
                errors.seek(0)
                raise ToolFailed(last_line(errors.read()))
        finally:
            tool.kill()
            tool.wait()


def fdinfo_total(pid: int, name: str, only: str = "") -> int:
    """One figure, summed over the tool's descriptors whose description holds `only`."""
    texts = [path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir()]
    return sum(int(figure) for text in texts if only in text
               for figure in re.findall(rf"^{name}:\s+(\d+)", text, re.M))


def nanoseconds_per_operation(batches: Path, operation: str) -> float:
    """The best of a spell, since a virtual CPU's speed changes from one moment to the next."""
    best, end = math.inf, time.monotonic() + SPELL_SECONDS
    while best == math.inf or time.monotonic() < end:
        best = min(best, json.loads(subprocess.check_output([batches, operation]))["nanoseconds"])
    return best
