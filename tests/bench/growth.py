"""useq's own CPU time and memory for a target of an ordinary size, and for one ten times that."""

import contextlib
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import measure
from harness.setups import containers


def start_processes(count: int) -> None:
    for _ in range(count):
        subprocess.Popen(["sleep", "1000"])


def start_connections(count: int) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    pairs = [(socket.create_connection(listener.getsockname()), listener.accept()[0])
             for _ in range(count)]

    def converse() -> None:
        while True:
            for client, server in pairs:
                client.sendall(b"GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
                server.recv(100)
                server.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
                client.recv(100)
            time.sleep(0.25)

    threading.Thread(target=converse).start()


def start_containers(count: int) -> None:
    """Only in a guest, since it writes where Docker keeps its files."""
    for number in range(count):
        identity = f"{number + 1:064x}"[::-1]
        containers.put(f"/var/lib/docker/containers/{identity}/config.v2.json",
                       {"Name": f"/web-{number}"})
        group = containers.make_group(f"system.slice/docker-{identity}.scope")
        (group / "cgroup.procs").write_text(str(subprocess.Popen(["sleep", "1000"]).pid))


TARGETS: dict[str, Callable[[int], None]] = {
    "processes": start_processes, "connections": start_connections, "containers": start_containers}


class Case(NamedTuple):
    kind: str
    size: int
    arguments: list[str]


CASES = [
    Case("threads", 500, ["-e", "profile: count() by tid, stack"]),
    Case("threads", 500, ["-e", "wall: sum(time) by tid, stack"]),
    Case("threads", 500, ["stat"]),
    Case("processes", 200, ["-e", "wall: sum(time) by pid, stack"]),
    Case("connections", 400, ["-e", "http: p99(latency) by lport, rport"]),
    Case("stacks", 1000, ["-e", 'syscall: count() by stack where name == "lseek"'])]
GUEST_CASES = [
    Case("containers", 30, ["-e", "wall: sum(time) by container"]),
    Case("containers", 30, ["use"])]


@contextlib.contextmanager
def target_flags(build: Path, kind: str, size: int) -> Iterator[list[str]]:
    workloads = build / "tests" / "workloads"
    if kind == "stacks":
        yield ["-c", shlex.join([str(workloads / "towers"), "forks", str(size)])]
        return
    program = ([str(workloads / "sleepers")] if kind == "threads"
               else [sys.executable, __file__, kind])
    with contextlib.ExitStack() as stack:
        if kind == "containers":
            stack.enter_context(containers.empty_machine())
        target = stack.enter_context(subprocess.Popen(
            [*program, str(size)], stdout=subprocess.PIPE, start_new_session=True))
        stack.callback(os.killpg, target.pid, signal.SIGKILL)
        if not target.stdout or not target.stdout.readline():
            raise measure.ToolFailed(f"{size} {kind} did not start")
        yield ["-d", "3s", *([] if kind == "containers" else ["-p", str(target.pid)])]


def figures(build: Path, cases: list[Case]) -> Iterator[tuple[str, list[float]]]:
    """For each case, the CPU time at both sizes, and then the peak memory."""
    for kind, size, arguments in cases:
        runs = []
        for count in size, 10 * size:
            with target_flags(build, kind, count) as flags:
                runs.append(measure.start_up([str(build / "useq"), *arguments, *flags]))
        yield (f"{size} {kind}: {arguments[-1]}",
               [run.cpu_ms for run in runs] + [run.peak_mib for run in runs])


if __name__ == "__main__":
    TARGETS[sys.argv[1]](int(sys.argv[2]))
    print("ready", flush=True)
    signal.pause()
