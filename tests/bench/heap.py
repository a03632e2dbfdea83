"""What `heap` costs: for each allocation, and to a fully loaded Redis server."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import measure
import server
from harness.setups.servers import free_port

QUERIES = {"by stack": "heap: sum(bytes) by stack", "where live": "heap: sum(bytes) where live",
           "by stack where live": "heap: sum(bytes) by stack where live"}
SECONDS = 2


def for_each_block(useq: str, leaks: Path, rounds: int) -> Iterator[tuple[str, float]]:
    pairs = [str(leaks), "pairs", "100"]

    def nanoseconds(command: list[str]) -> float:
        runs = [subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
                for _ in range(rounds)]
        return min(int(re.findall(r'"ns": (\d+)', run)[0]) for run in runs)

    untraced = nanoseconds(pairs)
    for name, query in QUERIES.items():
        traced = nanoseconds([useq, "-e", query, "-c", shlex.join(pairs)])
        yield f"{name}, ns a block", traced - untraced


def private_redis(folder: str) -> list[str]:
    """So that no probe lands in the system's libc or jemalloc."""
    program = shutil.copy("/usr/bin/redis-check-rdb", f"{folder}/redis-server")
    for path in re.findall(r" => (/\S+)", subprocess.check_output(["ldd", program], text=True)):
        shutil.copy(path, folder)
    return ["env", f"LD_LIBRARY_PATH={folder}", program]


def for_redis(useq: str, rounds: int) -> Iterator[tuple[str, float]]:
    port = free_port()
    cpus, rest = os.sched_getaffinity(0), ["sleep", str(SECONDS)]
    load = ["redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "-t", "set", "-n", "2000000000"]
    with tempfile.TemporaryDirectory() as folder, server.running(
            [*private_redis(folder), "--bind", "127.0.0.1", "--port", str(port), "--save", ""],
            "env", min(cpus)) as redis:
        server.wait_for_listener(port)
        target = ["-p", str(redis.pid)]
        with server.running(load, "redis-benchmark", max(cpus)):
            untraced, traced = [], []
            for _ in range(rounds):
                untraced.append(server.throughput_during(rest, port))
                with measure.tracing([useq, "-e", QUERIES["by stack where live"], *target]):
                    traced.append(server.throughput_during(rest, port))
            counts = subprocess.check_output(
                [useq, "-q", "--no-warnings", "-f", "json", "-d", "1s", *target, "-e",
                 'heap: count() as n; syscall: count() as n where name == "write"'], text=True)
    blocks, replies = (record["rows"][0]["values"]["n"]
                       for record in map(json.loads, counts.splitlines())
                       if record["type"] == "result")
    yield "Redis, blocks a SET", blocks / replies
    yield "Redis, SETs a second", max(untraced)
    yield "the same, traced", max(traced)


def figures(build: Path, rounds: int) -> Iterator[tuple[str, float]]:
    useq = str(build / "useq")
    yield from for_each_block(useq, build / "tests/workloads/leaks-static", rounds)
    yield from for_redis(useq, rounds)
