"""What `useq why` costs a server: Redis on loopback, under as much load as it will take."""

import contextlib
import math
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from measure import TIMEOUT_SECONDS, ToolFailed, cpu_seconds, last_line
from harness.setups.servers import free_port

SECONDS = 10


def commands_served(port: int) -> int:
    info = subprocess.check_output(["redis-cli", "-p", str(port), "info", "stats"], text=True)
    return int(info.partition("total_commands_processed:")[2].split()[0])


@contextlib.contextmanager
def running(command: list[str], program: str, cpu: int) -> Iterator["subprocess.Popen[bytes]"]:
    """On one CPU, since throughput swings by half when the server and its load share one.

    Like a service, it has its own session, which the scheduler weighs against useq's.
    """
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            command, executable=program, cwd=folder, stdout=subprocess.DEVNULL,
            start_new_session=True, preexec_fn=lambda: os.sched_setaffinity(0, {cpu})) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_listener(port: int) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise ToolFailed("Redis did not start")


class Spell(NamedTuple):
    requests_a_second: float
    cpu_a_request: float  # the server's own, which holds the probes' but not useq's compiling


def throughput_during(command: list[str], port: int) -> float:
    before, start = commands_served(port), time.monotonic()
    run = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if run.returncode:
        raise ToolFailed(last_line(run.stderr))
    return (commands_served(port) - before) / (time.monotonic() - start)


def spell_during(command: list[str], port: int, pid: int) -> Spell:
    before, cpu = commands_served(port), cpu_seconds(pid)
    speed = throughput_during(command, port)
    return Spell(speed, (cpu_seconds(pid) - cpu) / (commands_served(port) - before))


def figures(useq: str, rounds: int, asks_about_machine: bool) -> dict[str, list[float]]:
    """For each question, the slow-down in percent: median, mean, and the mean's standard error.

    Each run of useq is compared with the mean of the idle spells on either side of it.
    """
    port = free_port()
    # Debian's redis-server is a link to this program, in a package that would also start a service.
    server_command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    load = ["redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "-t", "get", "-n", "2000000000"]
    with contextlib.ExitStack() as stack:
        cpus = os.sched_getaffinity(0)
        server = stack.enter_context(running(server_command, "redis-check-rdb", min(cpus)))
        wait_for_listener(port)
        stack.enter_context(running(load, "redis-benchmark", max(cpus)))
        questions = {"why -p": ["-p", str(server.pid)]}
        if asks_about_machine:
            questions["why"] = []
        slowdowns: dict[str, list[float]] = defaultdict(list)
        rest = ["sleep", str(SECONDS / 2)]
        before = spell_during(rest, port, server.pid)
        for _ in range(rounds):
            for name, flags in questions.items():
                traced = spell_during([useq, "why", "-d", str(SECONDS), *flags], port, server.pid)
                after = spell_during(rest, port, server.pid)
                speed, cpu = (2 * own / (first + last)
                              for own, first, last in zip(traced, before, after))
                slowdowns[f"{name}, % fewer requests"].append(100 * (1 - speed))
                slowdowns[f"{name}, % more CPU a request"].append(100 * (cpu - 1))
                before = after
    return {name: [statistics.median(runs), statistics.mean(runs),
                   statistics.stdev(runs) / math.sqrt(rounds) if rounds > 1 else math.nan]
            for name, runs in slowdowns.items()}
