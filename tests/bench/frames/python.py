"""gunicorn with Django, judged by Python's faulthandler and compared with py-spy."""

import contextlib
import http.client
import os
import re
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import measure
import server
from frames import judging
from frames.judging import RATE, Row, Stack
from harness.setups.servers import free_port

SIGNALS, SECONDS, HIGH_RATE = 2000, 20, 2999
DUMPED_FRAMES = 100  # faulthandler's limit


class Site:
    """One worker, and a client that keeps it busy from another CPU."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.dumps = self.folder / "dumps"
        self.dumps.touch()
        self.served, self.is_wanted = 0, True
        self.port = free_port()
        master = stack.enter_context(
            subprocess.Popen(
                [
                    judging.fetch("python=3.12", "django", "gunicorn") / "bin/gunicorn",
                    "--log-level=error", f"--bind=127.0.0.1:{self.port}",
                    f"--chdir={Path(__file__).parent}", "shop_site"
                ], env={
                    "STACK_DUMPS": str(self.dumps),
                    "PYTHONDONTWRITEBYTECODE": "1",
                    "HOME": str(self.folder)
                }))
        stack.callback(master.terminate)
        server.wait_for_listener(self.port)
        self.request()
        self.master = master.pid
        self.pid = int(Path(f"/proc/{master.pid}/task/{master.pid}/children").read_text())
        os.sched_setaffinity(self.pid, {max(os.sched_getaffinity(0))})
        for _ in range(2):
            client = threading.Thread(target=self.keep_busy)
            client.start()
            stack.callback(client.join)
        stack.callback(setattr, self, "is_wanted", False)

    def request(self) -> None:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", "/orders?name=a&email=b&count=3",
                               headers={"Accept-Encoding": "gzip"})
            assert connection.getresponse().read()
        self.served += 1

    def keep_busy(self) -> None:
        while self.is_wanted:
            with contextlib.suppress(ConnectionError):
                self.request()

    def throughput(self) -> float:
        before, began = self.served, time.monotonic()
        time.sleep(2)
        return (self.served - before) / (time.monotonic() - began)


def python_frames(stack: Stack) -> list[tuple[str, str]]:
    """Without the class, which neither faulthandler nor py-spy gives."""
    return [(found[1].rpartition(".")[2], found[2])
            for frame in stack if (found := re.fullmatch(r"(\S+) \((.*)\)", frame))]


def agrees(stack: Stack, dump: str) -> bool:
    ours = python_frames(stack)[::-1][:DUMPED_FRAMES]
    theirs = re.findall(r'File "(.*)", line \S+ in (\S+)', dump)
    # The second is the interpreter's own mark of a call from C.
    theirs = [frame for frame in theirs if frame[0] != "<shim>"]
    return len(ours) == len(theirs) and all(name == its_name and path.endswith(file)
                                            for (name, file), (path, its_name) in zip(ours, theirs))


def judge(build: Path, site: Site) -> list[tuple[Stack, bool]]:
    """Until the worker dies: traced or not, faulthandler crashes on a frame that is half built."""
    events = site.folder / "events"
    with measure.tracing([str(build / "useq"), "-f", "json", "-o", str(events),
                          "-p", str(site.master), "-e", judging.AT_SIGNALS]):
        with contextlib.suppress(ProcessLookupError):
            for _ in range(SIGNALS):
                os.kill(site.pid, signal.SIGPROF)
                time.sleep(0.003)
        time.sleep(0.1)
    ours = [event["values"]["stack"] for event in judging.records(events.read_text(), "event")]
    theirs = site.dumps.read_text().split("Stack (most recent call first):")[1:-1]
    return [(stack, agrees(stack, dump)) for stack, dump in zip(ours, theirs)]


def beside_py_spy(build: Path, site: Site) -> Iterator[Row]:
    """At the same time. With --nonblocking, py-spy would drop most samples, and not at random."""
    folded = site.folder / "folded"
    spied: list[judging.Cost] = []
    spy = threading.Thread(target=lambda: spied.append(
        judging.cost_of([
            judging.fetch("py-spy") / "bin/py-spy", "record", "--nolineno", "-f",
            "raw", "-r", RATE, "-d", SECONDS, "-p", site.pid, "-o", folded
        ])))
    spy.start()
    cost = judging.cost_of([*judging.profile_command(build, site.pid), "-d", SECONDS])
    spy.join()
    ours: Counter[tuple[str, str]] = Counter()
    for row in judging.records(cost.output, "result")[0]["rows"]:
        for name, path in python_frames(row["key"]["stack"])[-1:]:
            ours[name, Path(path).name] += row["values"]["count()"]
    theirs: Counter[tuple[str, str]] = Counter()
    for line in folded.read_text().splitlines():
        frames, _, count = line.rpartition(" ")
        for name, path in python_frames(frames.split(";"))[-1:]:
            theirs[name, Path(path).name] += int(count)
    yield "top ten, most points from py-spy", max(
        100 * abs(ours[function] / ours.total() - theirs[function] / theirs.total())
        for function, _ in ours.most_common(10) + theirs.most_common(10))
    yield f"useq's CPU ms in {SECONDS} s", cost.cpu_ms
    yield f"py-spy's CPU ms in {SECONDS} s", spied[0].cpu_ms
    yield "useq's peak resident MiB", cost.peak_mib


def slow_down(build: Path, site: Site, rounds: int) -> Iterator[Row]:
    """At a rate that lifts it clear of the noise. Each spell is held against its neighbours."""
    ratios, before = [], site.throughput()
    for _ in range(rounds):
        with measure.tracing(judging.profile_command(build, site.pid, rate=HIGH_RATE)):
            traced = site.throughput()
        after = site.throughput()
        ratios.append(2 * traced / (before + after))
        before = after
    yield f"% fewer requests, scaled to {RATE} Hz", 100 * (
        1 - statistics.median(ratios)) * RATE / HIGH_RATE


def figures(build: Path, rounds: int) -> Iterator[Row]:
    judging.fetch("py-spy")
    pairs: list[tuple[Stack, bool]] = []
    while len(pairs) < SIGNALS:
        with contextlib.ExitStack() as stack:
            pairs += judge(build, Site(stack))
    yield from judging.verdicts(pairs)
    with contextlib.ExitStack() as stack:
        site = Site(stack)
        yield from judging.costs(build, site.pid, 5)
        yield from beside_py_spy(build, site)
        yield from slow_down(build, site, rounds)
