"""What `useq watch` costs beside atop, what it costs a server, and how soon it answers.

Each recorder is confined to the processes that the benchmark starts.
"""

import contextlib
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import measure
import run_times
import server
from harness.inputs.recordings import DAY, HOUR, MINUTE, MadeUp, stamp, stored, window
from harness.setups.servers import free_port

Figures = Iterator[tuple[str, float]]

PROCESSES, WAKING = 200, 20
# Eight rounds take in a whole segment and its roll-up.
ROUND_SECONDS = 100
SPELL_SECONDS = 2
WARM_UP_SECONDS = 3  # in which the recorder reads the symbols of what it samples
# Most sleep, some wake five times a second, one uses a tenth of a CPU, and one starts two
# processes a second that write to a disk.
HOST = f"""
for _ in $(seq {PROCESSES - WAKING - 3}); do sleep 1d & done
for _ in $(seq {WAKING}); do perl -e 'select(undef, undef, undef, 0.2) while 1' & done
python3 -c 'import json, time
while True: json.dumps([{{"n": n}} for n in range(5000)]); time.sleep(0.03)' &
while dd if=/dev/zero of=scratch bs=16k count=4 oflag=direct status=none; do sleep 1; done
"""
# Each has tens of thousands of symbols, and megabytes of rules for unwinding.
LARGE_PROGRAMS = """
node -e 'setInterval(() => { for (const t = Date.now(); Date.now() < t + 20;); }, 200)' &
echo 'class Idle { public static void main(String[] a) throws Exception {
  Thread.sleep(1 << 30); } }' > Idle.java && java Idle.java &
while echo '#include <stdlib.h>' | tee >(cc -O2 -xc -c -o /dev/null -) |
  clang-19 -O2 -xc -c -o /dev/null -; do sleep 0.5; done
"""


def atop_program(build: Path) -> Path:
    """Unpacked and not installed, since its package starts three services."""
    folder = build / "tests/bench/atop"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as downloads:
            subprocess.run(["apt-get", "-qq", "download", "atop"], cwd=downloads, check=True)
            subprocess.run(["dpkg-deb", "--extract", *Path(downloads).iterdir(), folder],
                           check=True)
    return folder / "usr/bin/atop"


@contextlib.contextmanager
def started(*command: object, cwd: Path = Path("/")) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(list(map(str, command)), cwd=cwd, stderr=subprocess.PIPE, text=True,
                          env={**os.environ, "ATOPACCT": ""}) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def recording(useq: Path, folder: Path, target: str) -> Iterator[int]:
    """Without `why`, whose cost depends on how many incidents there are, and is given apart."""
    with started(useq, "watch", folder, "--without", "why", "-p", target) as process:
        if not process.stderr or " Recording " not in process.stderr.readline():
            raise measure.ToolFailed("the recorder did not start")
        yield process.pid


def family(pid: int) -> list[int]:
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def cpu_seconds(pid: int) -> float:
    """With its children, living or not."""
    reaped = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    running = sum(int(path.read_text().split()[0]) for each in family(pid)
                  for path in Path(f"/proc/{each}/task").glob("*/schedstat"))
    return running / 1e9 + sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid: int) -> float:
    """Its share of each resident page, and the kernel's maps. A few of those count twice."""
    total = 0
    for each in family(pid):
        with contextlib.suppress(OSError, IndexError):
            rollup = Path(f"/proc/{each}/smaps_rollup").read_text()
            total += int(re.findall(r"Pss:\s+(\d+)", rollup)[0]) << 10
            total += measure.fdinfo_total(each, "memlock", only="map_type")
    return total / 2**20


def probe_share(pid: int, seconds: float) -> float:
    def total() -> int:
        return sum(measure.fdinfo_total(each, "run_time_ns") for each in family(pid)[1:2])

    before = total()
    with run_times.statistics():
        time.sleep(seconds)
    return (total() - before) / 1e9 / seconds


def size_of(path: Path) -> int:
    return sum(each.stat().st_size for each in [path, *path.glob("*")] if each.is_file())


def side_by_side(build: Path, home: Path, seconds: int) -> Figures:
    """Runs as the first process of its namespaces, so all that it starts ends with it."""
    host = subprocess.Popen(["bash", "-c", HOST], cwd=home)
    files = {"useq": home / "recording", "atop": home / "atop.raw"}
    with recording(build / "useq", files["useq"], str(host.pid)) as useq, \
            started(atop_program(build), "-w", files["atop"], 1) as atop:
        pids = {"useq": useq, "atop": atop.pid}
        time.sleep(10)
        before = {tool: (cpu_seconds(pid), size_of(files[tool])) for tool, pid in pids.items()}
        start, memory = time.monotonic(), []
        for _ in range(20):
            time.sleep(seconds / 20)
            memory.append(memory_mib(useq))
        elapsed = time.monotonic() - start
        for tool, pid in pids.items():
            yield f"{tool}, % of a CPU", 100 * (cpu_seconds(pid) - before[tool][0]) / elapsed
            growth = size_of(files[tool]) - before[tool][1]
            yield f"{tool}, MiB a day", growth / elapsed * DAY / 2**20
        yield "atop, MiB of memory", memory_mib(atop.pid)
        yield "useq, MiB in the second quarter", statistics.median(memory[5:10])
        yield "useq, MiB in the last quarter", statistics.median(memory[15:])
        yield "useq's probes, % of a CPU", 100 * probe_share(useq, 10)


def in_namespaces(build: Path, home: Path, seconds: int) -> Figures:
    """So that both tools see the same processes, and atop sees no others."""
    atop_program(build)
    lines = subprocess.check_output(
        ["unshare", "--pid", "--net", "--fork", "--kill-child", "--mount-proc", sys.executable,
         "-B", __file__, str(build), str(home), str(seconds)], text=True)
    return ((str(pair[0]), float(pair[1])) for pair in map(json.loads, lines.splitlines()))


def beside_atop(build: Path, rounds: int) -> Figures:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        yield from in_namespaces(build, Path(home), rounds * ROUND_SECONDS)


def beside_redis(build: Path, rounds: int) -> Figures:
    """Each recorded spell is compared with the mean of the spells on either side of it."""
    port, cpus = free_port(), os.sched_getaffinity(0)
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    load = ["redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "-t", "get", "-n", "2000000000"]
    with tempfile.TemporaryDirectory() as home, \
            server.running(command, "redis-check-rdb", min(cpus)) as redis:
        server.wait_for_listener(port)
        with server.running(load, "redis-benchmark", max(cpus)) as client:
            def throughput() -> float:
                return server.throughput_during(["sleep", str(SPELL_SECONDS)], port)

            target, slowdowns, before = f"{redis.pid},{client.pid}", [], throughput()
            for _ in range(4 * rounds):
                with recording(build / "useq", Path(home), target):
                    time.sleep(WARM_UP_SECONDS)
                    recorded = throughput()
                after = throughput()
                slowdowns.append(100 * (1 - 2 * recorded / (before + after)))
                before = after
            with recording(build / "useq", Path(home), target) as useq:
                share = probe_share(useq, 5)
    yield "requests a second, unrecorded", before
    yield "% fewer, median", statistics.median(slowdowns)
    yield "% fewer, mean", statistics.mean(slowdowns)
    yield "its standard error", statistics.stdev(slowdowns) / math.sqrt(len(slowdowns))
    yield "probes, % of one CPU", 100 * share


def with_large_programs(build: Path, rounds: int) -> Figures:
    """The first minute costs the most, since all of their code is new to the recorder."""
    work = ["unshare", "--pid", "--fork", "--kill-child", "bash", "-c", LARGE_PROGRAMS]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, \
            subprocess.Popen(work, cwd=home) as host:
        try:
            with recording(build / "useq", Path(home) / "recording", str(host.pid)) as useq:
                before, start, memory = cpu_seconds(useq), time.monotonic(), []
                for _ in range(30 * rounds):
                    time.sleep(2)
                    memory.append(memory_mib(useq))
                share = (cpu_seconds(useq) - before) / (time.monotonic() - start)
        finally:
            host.kill()
    yield "% of a CPU", 100 * share
    yield "MiB of memory, median", statistics.median(memory)
    yield "MiB of memory, most", max(memory)


def windows_in(folder: Path, kind: str) -> list[str]:
    found: list[str] = []
    for record in stored(folder, kind):
        if record["type"] == "window":
            found.append("")
        elif record["type"] in ("use", "result"):
            found[-1] += json.dumps(record, separators=(",", ":")) + "\n"
    return found


def repeat(made: MadeUp, sample: Path, end: int, days: int) -> None:
    """A recording that ends at `end`, made of a real one's windows. The finer files that no
    question below will open are links to one file."""
    for kind, step, length, kept in ("seconds", 1, 600, 3), ("minutes", MINUTE, 600, 14), \
            ("hours", HOUR, HOUR, days):
        lines = windows_in(sample, kind) if kind == "seconds" else [
            max(windows_in(sample, kind), key=len)]
        for start in range(end - length, end - min(kept, days) * DAY - 1, -length):
            if kind == "hours" or start >= end - 2 * HOUR:
                real = made.write(kind, start, start + length, "".join(
                    window(each, each + step, lines[each % len(lines)])
                    for each in range(start, start + length, step)))
            else:
                os.link(real, made.path(kind, start, start + length))


def answers(build: Path, rounds: int) -> Figures:
    end = int(time.time()) // HOUR * HOUR
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        home = Path(name)
        list(in_namespaces(build, home, 60))
        with recording(build / "useq", home / "recording", str(os.getpid())):
            while not stored(home / "recording", "hours"):
                time.sleep(0.2)
        questions: dict[str, list[str]] = {
            "report --at": ["--at", stamp(end - HOUR + 90)], "report": [],
            "the page": ["-f", "html"]}
        for weeks in 1, 10:
            made = MadeUp(home / str(weeks))
            repeat(made, home / "recording", end, 7 * weeks)
            for what, flags in questions.items():
                command = [str(build / "useq"), "report", str(made.folder), *flags]
                yield f"{what}, {7 * weeks} days, ms", min(
                    measure.start_up(command)[0] for _ in range(rounds))


CASES: dict[str, Callable[[Path, int], Figures]] = {
    "watch beside atop": beside_atop, "watch and Redis": beside_redis, "watch's answers": answers,
    "watch and large programs": with_large_programs}

if __name__ == "__main__":
    for figure in side_by_side(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])):
        print(json.dumps(figure))
