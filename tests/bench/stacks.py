"""What whole stacks cost: a profile by useq beside one by perf's DWARF mode."""

import contextlib
import json
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from measure import ToolFailed, fdinfo_total, last_line

# The last only counts its samples, which shows what the timer's interrupts cost.
TOOLS = ("useq", "perf", "no stack")
TURNS = 12000
# The second rate lifts the cost clear of a machine's noise.
SLOWDOWN_RATES = (99, 4999)
MEMORY_RATE = 999
MEMORY_SECONDS = (2, 8)
MIB = 1 << 20


class Profile(NamedTuple):
    workload_ns: float
    held_mib: float  # the tool's memory and maps while it runs, and what it has written


def held_bytes(pid: int) -> int:
    """Pages that are shared with a map are counted with the map."""
    own = re.findall(r"^RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)
    return fdinfo_total(pid, "memlock", only="map_type") + 1024 * sum(map(int, own))


def profile(build: Path, tool: str, rate: int, amount: str) -> Profile:
    """With no tool, the workload runs alone."""
    workload = [str(build / "tests" / "workloads" / "stacks"), "sort", amount]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        report, data = Path(folder, "report"), Path(folder, "data")
        command = {
            "": workload,
            "useq": [str(build / "useq"), "-e", f"profile:hz:{rate}: count() by stack",
                     "-o", str(data), "-c", shlex.join(workload)],
            "no stack": [str(build / "useq"), "-e", f"profile:hz:{rate}: count()",
                         "-o", str(data), "-c", shlex.join(workload)],
            "perf": ["perf", "record", "-N", "-e", "cpu-clock", "-F", str(rate),
                     "--call-graph", "dwarf", "-o", str(data), *workload],
        }[tool]
        held = 0
        with subprocess.Popen(command, stderr=errors, env={
                "PATH": "/usr/bin:/bin", "WORKLOAD_REPORT": str(report)}) as child:
            while child.poll() is None:
                with contextlib.suppress(OSError):
                    now = held_bytes(child.pid)
                    held = held if report.exists() else now
                time.sleep(0.2)
        if child.returncode:
            errors.seek(0)
            raise ToolFailed(last_line(errors.read()))
        return Profile(json.loads(report.read_text())["nanoseconds"],
                       (held + (data.stat().st_size if tool else 0)) / MIB)


def figures(build: Path, rounds: int) -> dict[str, list[float]]:
    """A row for each question, with a figure for each of TOOLS."""
    rows = {}
    for rate in SLOWDOWN_RATES:
        runs = [[profile(build, tool, rate, str(TURNS)).workload_ns for tool in ("", *TOOLS)]
                for _ in range(rounds)]
        alone, *traced = (min(run[column] for run in runs) for column in range(1 + len(TOOLS)))
        rows[f"stacks at {rate} Hz, % slower"] = [100 * (best / alone - 1) for best in traced]
    low, high = SLOWDOWN_RATES
    rows[f"the same, scaled to {low} Hz"] = [
        slower * low / high for slower in rows[f"stacks at {high} Hz, % slower"]]
    for seconds in MEMORY_SECONDS:
        rows[f"stacks, MiB for {seconds * MEMORY_RATE} samples"] = [
            profile(build, tool, MEMORY_RATE, f"{seconds}000ms").held_mib for tool in TOOLS]
    return rows
