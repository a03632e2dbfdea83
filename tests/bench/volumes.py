"""Floods of events, many keys, and no events at all."""

import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import measure
from cases import Commands

SEEK = "tracepoint:syscalls:sys_enter_lseek"
PRINTF = SEEK + ' /pid == cpid/ { printf("%d %d\\n", pid, args->offset); }'
FLOODS: dict[str, Commands] = {
    "printf": {"useq": ["useq", "-e", PRINTF], "bpftrace": ["bpftrace", "-e", PRINTF]},
    "trace()": {"useq": ["useq", "-e", f"{SEEK}: trace(pid, args.offset)"]},
}
FLOOD_SECONDS = 3
IDLE_SECONDS = 5


def flood(workloads: Path, command: list[str]) -> tuple[float, float]:
    """Thousands of events delivered a second, and the percentage lost, from one CPU into a file."""
    cpu = max(os.sched_getaffinity(0))
    with tempfile.NamedTemporaryFile("r") as output:
        work = f"/usr/bin/taskset -c {cpu} {workloads}/flood {FLOOD_SECONDS * 1000}"
        done = subprocess.run([*command, "-q", "-o", output.name, "-c", work], text=True,
                              capture_output=True, check=True)
        calls = json.loads(done.stdout)["calls"]
        printed = min(calls, sum(line.lstrip()[:1].isdigit() for line in output))
    return printed / FLOOD_SECONDS / 1000, 100 * (calls - printed) / calls


def lone_event_ms(useq: str) -> float:
    program = f'{SEEK} /pid == {os.getpid()} && args.offset == 77/ {{ printf("x\\n"); }}'
    with subprocess.Popen([useq, "-q", "-e", program], stdout=subprocess.PIPE) as tool:
        assert tool.stdout
        measure.wait_until_attached(tool)
        with open("/dev/null") as null:
            began = time.perf_counter()
            os.lseek(null.fileno(), 77, os.SEEK_SET)
            tool.stdout.readline()
            took = time.perf_counter() - began
        tool.send_signal(signal.SIGINT)
    return took * 1000


class Printing(NamedTuple):
    maps_mib: float
    ms: float  # from Ctrl-C to exit
    peak_mib: float
    lost: int


def keyed(measures: str, keys: int) -> list[str]:
    room = f"config = {{ max_map_keys = {keys} }}\n" if keys > 100_000 else ""
    return ["useq", "-e", f"{room}{SEEK}: {measures} by args.whence"]


def keyed_count(keys: int) -> Commands:
    block = SEEK + " /pid == cpid/ { @[args->whence] = count(); }"
    return {"useq": keyed("count()", keys),
            "bpftrace": ["env", f"BPFTRACE_MAP_KEYS_MAX={keys}", "bpftrace", "-e", block]}


def with_keys(workloads: Path, keys: int, values: int, command: list[str]) -> Printing:
    work = shlex.join([str(workloads / "keys"), str(keys), str(values)])
    with tempfile.NamedTemporaryFile("r") as output, subprocess.Popen(
            [*command, "-q", "-o", output.name, "-c", work], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tool:
        assert tool.stdout and tool.stderr
        tool.stdout.readline()
        memory = measure.fdinfo_total(tool.pid, "memlock", only="map_type")
        began = time.perf_counter()
        tool.send_signal(signal.SIGINT)
        _, tool.returncode, usage = os.wait4(tool.pid, 0)
        took = time.perf_counter() - began
        lost = sum(map(int, re.findall(r"lost (\d+) map update", tool.stderr.read())))
        if sum(1 for _ in output) + lost < keys:
            raise measure.ToolFailed("some keys were neither printed nor counted as lost")
    return Printing(memory / (1 << 20), took * 1000, usage.ru_maxrss / 1024, lost)


def idle_percent(useq: str) -> float:
    def cpu_ns(pid: int) -> int:
        return time.clock_gettime_ns((~pid << 3) | 2)

    with measure.tracing([useq, "-e", "memory.oom: trace()\nmemory.oom: count()"]) as pid:
        before = cpu_ns(pid)
        time.sleep(IDLE_SECONDS)
        return (cpu_ns(pid) - before) / IDLE_SECONDS / 1e7
