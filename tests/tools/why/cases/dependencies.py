"""Faults between one service and the next."""

import random

from why.cases.model import Blame, Case, Scene
from why.cases.stage import Stage, one_in, worker
from why.cases.truths import cpu_seconds, rate


@Case
def slow_third_tier(stage: Stage) -> Scene:
    """Behind nginx and gunicorn, a Go service takes 120 ms over each quote."""
    inventory = stage.go()
    front = stage.nginx(stage.gunicorn(upstream=inventory))
    return Scene([front], [Blame("dependency-wait", inventory)],
                 stage.load(front, "shipping", rate=15).slow(120), ["quote", "shipping"])


@Case
def rarely_slow_third_tier(stage: Stage) -> Scene:
    """Behind nginx and Node, a Go service takes 400 ms over one request in a hundred."""
    inventory = stage.go()
    front = stage.nginx(stage.node(upstream=inventory))
    return Scene([front], [Blame("dependency-wait", inventory)],
                 stage.load(front, "convert", rate=60).tail(400), ["rates", "convert"])


@Case
def too_few_workers(stage: Stage) -> Scene:
    """Requests take their usual 20 ms, but queue several times as long for two sync workers."""
    site = stage.gunicorn(flags="--workers 2", upstream=stage.go())
    front = stage.nginx(site)
    load = stage.load(front, "print_label", rate=130)
    return Scene([front], [Blame("pool-exhausted", site)], load.slow(100), ["workers"])


@Case
def silent_name_server(stage: Stage) -> Scene:
    """The first name server never answers, so each look-up waits a second for the second."""
    first, second = (f"127.53.{random.randrange(256)}.{host}" for host in (1, 2))
    silent = stage.job("drop_queries", first)
    silent.wait_for("ready")
    stage.dnsmasq(second, "--host-record=partner.shop.test,127.0.0.1")
    site = stage.gunicorn(under=stage.resolving_by(first, second))
    front = stage.nginx(site)
    load = stage.load(front, *one_in(20, "notify_partner", "home"))
    return Scene([front], [Blame("slow-dns", silent, site)], load.tail(900),
                 ["partner.shop.test", "notify_partner", "getaddrinfo"])


@Case
def header_then_body(stage: Stage) -> Scene:
    """A client writes a header and a body apart with Nagle's algorithm on, and loses 40 ms."""
    inventory = stage.go()
    site = stage.gunicorn(flags="--workers 1", upstream=inventory)
    front = stage.nginx(site)
    load = stage.load(front, "tax", rate=40, connections=1)
    return Scene([front], [Blame("delayed-ack", site, inventory)], load.slow(38),
                 ["tax", "NODELAY"])


@Case
def retries_without_pause(stage: Stage) -> Scene:
    """A dependency fails at once, and each request tries it 200 times before falling back."""
    site = stage.gunicorn(upstream=stage.go())
    front = stage.nginx(site)
    load = stage.load(front, "recommend", rate=6)
    pid = worker(site)
    return Scene([front], [Blame("retry-storm", site)],
                 [*load.slow(20), rate("CPU seconds", lambda: cpu_seconds(pid), least=0.05)],
                 ["recommend", "suggestions", "503"])
