"""What the cases of every language share."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Optional

import measure
import run_times
import stacks

Row = tuple[str, float]
Stack = list[str]  # outermost first
ROOT = Path(__file__).parents[3]
RATE = 99
SIGPROF = 27
# A runtime that dumps its own stack in the signal's handler sees the same instant.
AT_SIGNALS = ("tracepoint:signal:signal_deliver: trace(tid, stack.user as stack)"
              f" where args.sig == {SIGPROF}")


class Cost(NamedTuple):
    cpu_ms: float
    peak_mib: float
    output: str


def fetch(*packages: str) -> Path:
    return Path(
        subprocess.check_output([ROOT / "scripts/fetch-runtime", *packages], text=True).strip())


def records(text: str, kind: str) -> list[Any]:
    return [record for record in map(json.loads, text.splitlines()) if record["type"] == kind]


def is_whole(stack: Stack) -> bool:
    return not {"[truncated]", "[lost]", "[unknown]"} & set(stack)


def verdicts(pairs: Sequence[tuple[Stack, Optional[bool]]]) -> Iterator[Row]:
    """Of each stack, whether it is the runtime's own; None where the runtime could not say."""
    judged = [is_whole(stack) and is_right for stack, is_right in pairs if is_right is not None]
    yield "samples", len(pairs)
    yield "% whole", 100 * sum(is_whole(stack) for stack, _ in pairs) / len(pairs)
    yield "% that the runtime dumped", 100 * len(judged) / len(pairs)
    yield "% of those whole and right", 100 * sum(judged) / len(judged)


def cost_of(command: Sequence[object]) -> Cost:
    with tempfile.NamedTemporaryFile("r") as usage:
        run = subprocess.run(
            ["/usr/bin/time", "-f", "%U %S %M", "-o", usage.name, *map(str, command)],
            capture_output=True, text=True)
        if run.returncode:
            raise measure.ToolFailed(measure.last_line(run.stderr))
        user, system, peak_kib = map(float, usage.read().split())
    return Cost(1000 * (user + system), peak_kib / 1024, run.stdout)


def profile_command(build: Path, pid: int, key: str = "stack", rate: int = RATE) -> list[str]:
    return [
        str(build / "useq"), "-f", "json", "-e", f"profile:hz:{rate}: count() by {key}", "-p",
        str(pid)
    ]


def costs(build: Path, pid: int, seconds: int) -> Iterator[Row]:
    """Of a profile of a process that stays busy."""
    with measure.tracing(profile_command(build, pid)) as useq, run_times.statistics():
        time.sleep(seconds)
        yield f"% of a CPU in probes at {RATE} Hz", measure.fdinfo_total(
            useq, "run_time_ns") / seconds / 1e7
        yield "useq's MiB, with maps", stacks.held_bytes(useq) / stacks.MIB
