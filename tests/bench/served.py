"""What the sources of requests cost nginx at its limit, and how their latencies compare with the
servers' own."""

import contextlib
import io
import os
import re
import signal
import statistics
import subprocess
from collections.abc import Iterator

import measure
import run_times
from harness import spawn, start
from harness.output import Json
from harness.setups import servers

# The last shows what it costs just to watch nginx's system calls.
QUERIES = ["http: hist(latency) by route", "http: explain(latency)", "syscall: hist(latency)"]
SECONDS = 1
SLEEPS, SLEEP_MS = 40, 20
Figures = Iterator[tuple[str, float]]


def load(server: servers.Server, worker: int) -> tuple[int, float]:
    """The requests that were answered, and the worker's CPU time for each in microseconds."""
    before = measure.cpu_seconds(worker)
    text = subprocess.check_output(
        ["taskset", "-c", str(max(os.sched_getaffinity(0))), "wrk", "-t1", "-c32", f"-d{SECONDS}",
         f"{server.url}/small"], text=True)
    count = int(re.findall(r"(\d+) requests in", text)[0])
    return count, (measure.cpu_seconds(worker) - before) * 1e6 / count


def worker_of(server: servers.Server) -> int:
    children = ["pgrep", "-P", str(server.process.pid)]
    server.process.wait_until(lambda: spawn(children, status=None).stdout)
    worker = int(spawn(children).stdout)
    os.sched_setaffinity(worker, {min(os.sched_getaffinity(0))})
    return worker


def costs(rounds: int) -> Figures:
    """wrk does not count the requests that are under way when it stops, so useq can see more."""
    with servers.nginx(logs=False) as server:
        worker = worker_of(server)
        for text in QUERIES:
            plain, added, inside, answered, seen, lost = [], [], [], 0, 0, 0
            for _ in range(rounds):
                before = load(server, worker)
                with start(text, "-p", server.process.pid) as tracer:
                    count, traced = load(server, worker)
                    with run_times.statistics():
                        timed = load(server, worker)[0]
                        inside.append(
                            measure.fdinfo_total(tracer.pid, "run_time_ns") / timed / 1000)
                    output = tracer.stop()
                after = load(server, worker)
                plain.append(before[1])
                added.append(traced - (before[1] + after[1]) / 2)
                answered += count + timed
                seen += events_in(output.results[0])
                lost += sum(output.lost.values()) + len(output.diagnostics)
            yield text, float("nan")
            yield "  us of nginx's CPU time, untraced", statistics.median(plain)
            yield "  us added to nginx's CPU time", statistics.median(added)
            yield "  us in BPF, with its timing", min(inside)
            if text.startswith("http"):
                yield "  seen, % of wrk's count", 100 * seen / answered
            yield "  losses and warnings", lost


def events_in(result: Json) -> int:
    if "explanation" in result:
        return int(result["explanation"][0]["where"].split()[-1].replace(",", ""))
    return sum(row["values"]["hist(latency)"]["count"] for row in result["rows"])


def traced_ms(source: str, server: servers.Server, client: list[object]) -> float:
    """The median of the slow requests, on the server."""
    with start(f"{source}: trace(latency) where latency > {SLEEP_MS // 2}ms", "-p",
               server.process.pid) as tracer:
        spawn(client)
        server.stop(
            signal.SIGINT if source == "sql" and "psql" in str(client[0]) else signal.SIGTERM)
        return float(statistics.median(event["latency"] for event in tracer.finish().events) / 1e6)


def latencies() -> Figures:
    def apart(ours: float, theirs: list[str], scale: float) -> float:
        return 100 * (ours / (scale * statistics.median(map(float, theirs))) - 1)

    yield f"latency of {SLEEP_MS} ms requests", float("nan")
    for kind in "gunicorn", "node", "go":
        with servers.application(kind) as server:
            ours = traced_ms("http", server, ["curl", "-s", "--noproxy", "*",
                                              *[f"{server.url}/app/sleep/{SLEEP_MS}"] * SLEEPS])
            yield f"  % over {kind}'s own", apart(ours, [line.split()[-1] for line in server.log()],
                                                  1000)
    with servers.postgres() as server:
        ours = traced_ms("sql", server, [
            servers.postgres_program("psql"), "-X", *servers.postgres_flags(server),
            *["-c", f"SELECT pg_sleep({SLEEP_MS / 1000})"] * SLEEPS])
        yield "  % over PostgreSQL's own", apart(
            ours, re.findall(r"duration: (\S+)", server.process.stderr), 1)
    with servers.mariadb() as server:
        ours = traced_ms("sql", server, [*servers.mariadb_client(server), "-e",
                                         f"DO SLEEP({SLEEP_MS / 1000});" * SLEEPS])
        yield "  % over MariaDB's own", apart(
            ours, re.findall(r"Query_time: (\S+)", (server.folder / "slow").read_text()), 1000)
    with servers.redis() as server:
        client = f"redis-cli -p {server.port}"
        ours = traced_ms("redis", server, [
            "sh", "-c", f"{client} -r {SLEEPS} debug sleep {SLEEP_MS / 1000}; "
                        f"{client} slowlog get {SLEEPS} >{server.folder}/log"])
        theirs = re.findall(r"(\d+)\ndebug", "\n".join(server.log()))
        yield "  % over Redis's own", apart(ours, theirs, 0.001)


def figures(name: str, rounds: int) -> list[tuple[str, float]]:
    # The harness prints each command that it has run.
    with contextlib.redirect_stdout(io.StringIO()):
        return list(costs(rounds) if name == "requests' cost" else latencies())


CASES = ["requests' cost", "requests' latency"]
