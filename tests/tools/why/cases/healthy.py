"""Services and jobs that are busy, idle or waiting, and have nothing wrong with them."""

import shlex

from harness.setups.servers import redis_statistics
from why.cases.model import Case, Scene
from why.cases.stage import Stage
from why.cases.truths import descriptors, lines, rate


@Case
def batch_job(stage: Stage) -> Scene:
    """A batch job computes on one CPU, and nothing waits for it."""
    job = stage.job("checksum_archive")
    job.wait_for("\n")
    return Scene([job], [], [rate("batches", lambda: lines(job), least=3)])


@Case
def redis_benchmark(stage: Stage) -> Scene:
    """Redis answers a benchmark as fast as it is asked."""
    cache = stage.redis()
    client = stage.run("redis-benchmark", "-p", cache.port, "-t", "get", "-c", 4, "-l", "-q")

    def calls() -> int:
        return redis_statistics(cache).get("GET", (0, 0))[0]
    client.wait_until(calls)
    return Scene([cache], [], [rate("commands", calls, least=10_000)])


@Case
def idle_pools(stage: Stage) -> Scene:
    """Large pools of threads and connections serve two requests a second."""
    database, billing = stage.postgres(), stage.java()
    site = stage.gunicorn(flags="--workers 2 --threads 16", database=database)
    loads = [stage.load(server, path, rate=2, warm=4)
             for server, path in ((site, "product"), (billing, "invoice"))]
    return Scene([site, billing, database], [], [truth for load in loads for truth in load.fine()])


@Case
def paced_loop(stage: Stage) -> Scene:
    """A sampler does a little work twenty times a second, and sleeps in between."""
    job = stage.job("sample_sensors")
    job.wait_for("\n")
    return Scene([job], [], [rate("samples", lambda: lines(job), 19, 21)])


@Case
def queue_workers(stage: Stage) -> Scene:
    """Workers wait in BLPOP for seconds at a time, and take each message as it comes."""
    cache = stage.redis()
    workers = [stage.job("send_mail", cache=cache) for _ in range(3)]
    load = stage.load(stage.gunicorn(cache=cache), "enqueue", rate=2)
    return Scene(workers, [], [*load.fine(), rate("mails", lambda: sum(map(lines, workers)), 1)])


@Case
def young_collections(stage: Stage) -> Scene:
    """A JVM behind Node makes short-lived garbage, and collects it in a millisecond or two."""
    billing = stage.java(flags="-XX:+UseSerialGC -Xms64m -Xmx64m -Xmn8m -XX:+AlwaysPreTouch")
    gateway = stage.node(upstream=billing)
    return Scene([gateway, billing], [], stage.load(gateway, "bill", rate=60, warm=180).fine())


@Case
def log_follower(stage: Stage) -> Scene:
    """A pipeline follows a quiet log, and each stage waits for the one before it."""
    stage.shell(f"exec {shlex.join(stage.job_command('write_log'))} >app.log")
    pipeline = stage.shell("tail -F app.log | grep --line-buffered ERROR | cat")
    pipeline.wait_for("ERROR")
    return Scene([pipeline], [], [rate("lines", lambda: lines(pipeline), 3, 5)])


@Case
def event_streams(stage: Stage) -> Scene:
    """Clients hold streams of events open through nginx for three seconds each, by design."""
    gateway = stage.node()
    front = stage.nginx(gateway)
    streams = stage.load(front, "ticker", rate=3, warm=1)
    return Scene([front, gateway], [], [*stage.load(front, "home").fine(),
                                        streams.latency(99, 2900, 3300), streams.failures(most=0)])


@Case
def database_listener(stage: Stage) -> Scene:
    """A worker waits in LISTEN, and handles a notification every second and a half."""
    database = stage.postgres()
    listener = stage.job("await_changes", database=database)
    stage.pgbench(database, "NOTIFY changes;\n\\sleep 1500 ms\n")
    listener.wait_for("\n")
    return Scene([listener], [], [rate("changes", lambda: lines(listener), 0.5, 0.8)])


@Case
def short_connections(stage: Stage) -> Scene:
    """Three tiers open and close 150 connections a second, and leak none."""
    site = stage.gunicorn(flags="--workers 2")
    inventory = stage.go(upstream=site)
    front = stage.nginx(inventory)
    load = stage.load(front, "front", rate=75)
    pid = inventory.process.pid
    return Scene([front, inventory, site], [],
                 [*load.fine(), rate("descriptors", lambda: descriptors(pid), -1, 1)])
