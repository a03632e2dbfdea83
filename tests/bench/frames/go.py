"""Prometheus, judged by its own CPU profile."""

import contextlib
import http.client
import re
import subprocess
import tempfile
import threading
import time
import urllib.parse
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import measure
import server
from frames import judging
from frames.judging import Row
from harness.setups.servers import free_port

QUERY = "sum by (job) (rate(prometheus_http_request_duration_seconds_bucket[2s]))"
SECONDS, KEPT_FRAMES = 25, 56
# Go's profile leaves these out, and C and the vDSO too.
UNSHOWN = {"runtime.goexit", "runtime.morestack", "runtime._VDSO", "runtime.nanotime1", "time.now"}
# Go's timer for each thread has this code. It ignores the signals of its timer for the process.
AT_SAMPLES = f"{judging.AT_SIGNALS} && args.code == -2"


def get(port: int, path: str) -> bytes:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read()


def keep_busy(port: int, is_done: threading.Event) -> None:
    while not is_done.is_set():
        span = {"query": QUERY, "start": time.time() - 10, "end": time.time(), "step": 0.02}
        get(port, "/api/v1/query_range?" + urllib.parse.urlencode(span))
        get(port, "/metrics")


def comparable(innermost_first: Iterable[str]) -> tuple[str, ...]:
    return tuple([frame for frame in innermost_first
                  if "." in frame and "+0x" not in frame and frame not in UNSHOWN][:KEPT_FRAMES])


def own_stacks(profile: Path) -> Counter[tuple[str, ...]]:
    listing = subprocess.check_output(["go", "tool", "pprof", "-symbolize=none", "-raw", profile],
                                      text=True)
    samples, places = listing.split("\nMappings")[0].split("\nLocations\n")
    names: dict[str, list[str]] = {}
    for place in re.finditer(r"^ *(\d+): 0x\w+ M=\d+ ?(.*(?:\n {10,}.*)*)", places, re.M):
        names[place[1]] = re.findall(r"^ *(\S+)", place[2], re.M)
    stacks: Counter[tuple[str, ...]] = Counter()
    for count, numbers in re.findall(r"^ +(\d+) +\d+: (.*)", samples, re.M):
        stacks[comparable(name for number in numbers.split()
                          for name in names[number])] += int(count)
    return stacks


def judge(build: Path, folder: Path, pid: int, port: int) -> Iterator[Row]:
    events, profile = folder / "events", folder / "profile"
    with measure.tracing(
        [str(build / "useq"), "-f", "json", "-o",
         str(events), "-p",
         str(pid), "-e", AT_SAMPLES]):
        profile.write_bytes(get(port, f"/debug/pprof/profile?seconds={SECONDS}"))
    theirs = own_stacks(profile)
    pairs = []
    for event in judging.records(events.read_text(), "event"):
        stack = event["values"]["stack"]
        theirs[comparable(reversed(stack))] -= 1
        pairs.append((stack, theirs[comparable(reversed(stack))] >= 0))
    yield from judging.verdicts(pairs)


def figures(build: Path, _rounds: int) -> Iterator[Row]:
    port = free_port()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "prometheus.yml").write_text(
            "global: {scrape_interval: 100ms, scrape_timeout: 100ms}\n"
            "scrape_configs: [{job_name: self, static_configs: "
            f"[{{targets: ['127.0.0.1:{port}']}}]}}]\n")
        prometheus = stack.enter_context(
            subprocess.Popen([
                "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                f"--web.listen-address=127.0.0.1:{port}"
            ], cwd=folder, stderr=subprocess.DEVNULL))
        stack.callback(prometheus.terminate)
        server.wait_for_listener(port)
        # Its first scrape is five seconds after it starts.
        time.sleep(8)
        is_done = threading.Event()
        client = threading.Thread(target=keep_busy, args=(port, is_done))
        client.start()
        stack.callback(client.join)
        stack.callback(is_done.set)
        yield from judge(build, folder, prometheus.pid, port)
        yield from judging.costs(build, prometheus.pid, 5)
