"""Two faults at once, and faults beside a loud neighbour that does no harm."""

from why.cases.caches import run_script
from why.cases.databases import hold_row
from why.cases.model import Blame, Case, Scene
from why.cases.stage import Stage, worker
from why.cases.truths import lines, rate, resident_mib


@Case
def slow_tier_and_row_lock(stage: Stage) -> Scene:
    """Each checkout waits 120 ms for a quote, and a third of them also wait for a locked row."""
    database, inventory = stage.postgres(), stage.go()
    front = stage.nginx(stage.gunicorn(flags="--threads 16", database=database, upstream=inventory))
    lock = hold_row(stage, database, 400, 800)
    load = stage.load(front, "checkout", rate=15)
    return Scene([front], [Blame("dependency-wait", inventory), lock],
                 [*load.slow(120), load.latency(90, least=250)], ["quote", "UPDATE products"])


@Case
def lua_script_and_leak(stage: Stage) -> Scene:
    """A Lua script blocks Redis every two seconds, while the application leaks memory."""
    cache = stage.redis(1000)
    site = stage.gunicorn(cache=cache)
    script = run_script(stage, cache, 300, 1.7)
    load = stage.load(site, "session", "personalize", rate=60)
    pid = worker(site)
    return Scene([site], [script, Blame("memory-leak", pid)],
                 [*load.tail(100), rate("resident MiB", lambda: resident_mib(pid), least=1.5)],
                 ["EVAL", "personalize"])


@Case
def slow_tier_beside_batch_job(stage: Stage) -> Scene:
    """A dependency is slow, while a batch job at the lowest priority fills one CPU."""
    batch = stage.run("nice", "-n", 19, *stage.job_command("checksum_archive"))
    inventory = stage.go()
    front = stage.nginx(stage.gunicorn(upstream=inventory))
    load = stage.load(front, "shipping", "home", rate=20)
    return Scene([front], [Blame("dependency-wait", inventory)],
                 [*load.slow(120, path="shipping"), load.latency(50, most=15, path="home"),
                  rate("batches", lambda: lines(batch), least=0.5)], ["quote", "shipping"])


@Case
def lua_script_beside_lock_queue(stage: Stage) -> Scene:
    """A short script blocks Redis each second, while unrelated jobs queue for a file lock."""
    jobs = [stage.job("back_up", "nightly.lock", 0.2, 0.01) for _ in range(4)]
    cache = stage.redis()
    front = stage.nginx(stage.node(cache=cache))
    script = run_script(stage, cache, 100, 1)
    return Scene([front], [script], [*stage.load(front, "vote").tail(40),
                                     rate("copies", lambda: sum(map(lines, jobs)), 3, 5.5)],
                 ["EVAL"])
