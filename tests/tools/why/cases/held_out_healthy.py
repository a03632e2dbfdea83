"""Healthy cases that were kept unseen while the rules were written."""

from why.cases.held_out_faults import GATEWAY, SITE
from why.cases.model import Case, Scene
from why.cases.stage import Stage, worker
from why.cases.truths import lines, rate, resident_mib


@Case
def long_polls(stage: Stage) -> Scene:
    """Clients wait four seconds for updates that do not come, beside fast pages."""
    front = stage.nginx(stage.node(GATEWAY))
    polls = stage.load(front, "updates", rate=10, connections=12, warm=1)
    return Scene([front], [], [*stage.load(front, "home").fine(), polls.latency(99, 3900, 4200),
                               polls.failures(most=0)])


@Case
def three_tiers(stage: Stage) -> Scene:
    """nginx, gunicorn, PostgreSQL and Redis serve a steady mix of reads and writes."""
    site = stage.gunicorn(flags="--workers 2 --threads 4", database=stage.postgres(),
                          cache=stage.redis(1000))
    front = stage.nginx(site)
    return Scene([front], [], stage.load(front, "product", "session", "home", "reserve", rate=100,
                                         warm=200).fine())


@Case
def cache_levels_off(stage: Stage) -> Scene:
    """A bounded cache fills in the first seconds of the run, and then stays the same size."""
    site = stage.gunicorn(SITE, "--workers 1")
    load = stage.load(site, "cached_page", rate=80, warm=40)
    pid = worker(site)
    # Had it gone on filling, it would grow by 8 MiB a second.
    return Scene([site], [], [*load.fine(), rate("resident MiB", lambda: resident_mib(pid), 1, 3)])


@Case
def fine_beside_batch_job(stage: Stage) -> Scene:
    """A service is fast, though a batch job at the lowest priority fills one CPU."""
    batch = stage.run("nice", "-n", 19, *stage.job_command("checksum_archive"))
    front = stage.nginx(stage.gunicorn(cache=stage.redis(1000)))
    return Scene([front], [], [*stage.load(front, "session").fine(),
                               rate("batches", lambda: lines(batch), least=0.5)])


@Case
def fan_out(stage: Stage) -> Scene:
    """Node makes three fast calls to a Go service for each request."""
    gateway = stage.node(GATEWAY, upstream=stage.go())
    return Scene([gateway], [], stage.load(gateway, "summary", rate=60, warm=240).fine())
