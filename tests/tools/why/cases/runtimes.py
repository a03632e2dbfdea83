"""Faults inside a service: its collector, its locks, its event loop and its own code."""

from why.cases.model import Blame, Case, Scene
from why.cases.stage import Stage, one_in
from why.cases.truths import rate


@Case
def python_collector(stage: Stage) -> Scene:
    """Requests leave cycles behind, and each full collection walks a large index."""
    site = stage.gunicorn()
    front = stage.nginx(site)
    stage.load(front, "search", rate=40, connections=1, warm=1)
    load = stage.load(front, "home")
    return Scene([front], [Blame("gc-pause", site)], load.tail(60), ["search", "gc_collect"])


@Case
def java_full_heap(stage: Stage) -> Scene:
    """The heap is nearly full of live objects, so full collections come every second or two."""
    log = stage.folder / "gc.log"
    billing = stage.java(flags="-XX:+UseSerialGC -Xms200m -Xmx200m -Xmn16m -Dcustomers=6000000"
                               f" -Xlog:gc:file={log}")
    front = stage.nginx(billing)
    load = stage.load(front, "statement")
    pauses = rate("full collections", lambda: log.read_text().count("Pause Full"), least=0.2)
    return Scene([front], [Blame("gc-pause", billing)], [load.latency(99, least=80), pauses])


@Case
def java_monitor(stage: Stage) -> Scene:
    """Every request waits for 25 ms inside one synchronized method, so they queue for it."""
    billing = stage.java()
    front = stage.nginx(billing)
    load = stage.load(front, "receipt", rate=60, connections=8)
    return Scene([front], [Blame("lock-contention", billing)], load.slow(100),
                 ["nextReceiptNumber"])


@Case
def node_timer(stage: Stage) -> Scene:
    """A timer rebuilds the sitemap on the event loop every three seconds."""
    gateway = stage.node(sitemap_ms=3000)
    front = stage.nginx(gateway)
    return Scene([front], [Blame("stall hot-thread", gateway)], stage.load(front, "home").tail(100),
                 ["rebuildSitemap"])


@Case
def node_backtracking(stage: Stage) -> Scene:
    """One request in a hundred makes a regular expression backtrack, and the rest wait."""
    gateway = stage.node(flags="--no-regexp-tier-up")
    load = stage.load(gateway, *one_in(100, "pasted_coupon", "coupon"), rate=50)
    return Scene([gateway], [Blame("stall hot-thread", gateway)], load.tail(80, path="coupon"),
                 ["validateCoupon", "pasted_coupon", "RegExp"])


@Case
def go_mutex(stage: Stage) -> Scene:
    """Each second a goroutine keeps the price table's mutex for 300 ms."""
    inventory = stage.go()
    front = stage.nginx(inventory)
    return Scene([front], [Blame("lock-contention", inventory)],
                 stage.load(front, "price").tail(100, least=20), ["refreshPrices", "main.price"])


@Case
def go_quadratic(stage: Stage) -> Scene:
    """A handler compares every item with every other."""
    inventory = stage.go()
    front = stage.nginx(inventory)
    return Scene([front], [Blame("hot-thread", inventory)],
                 stage.load(front, "duplicates", rate=10).slow(20), ["findDuplicates"])


@Case
def go_deadlock(stage: Stage) -> Scene:
    """Two handlers took two mutexes in opposite orders before the run. Other routes still work."""
    inventory = stage.go()
    front = stage.nginx(inventory)
    others = stage.load(front, "stock", rate=10)
    load = stage.load(front, "restock", "cancel", rate=25, connections=8, warm=0)
    load.process.wait_for(" 0 ")
    return Scene([front], [Blame("deadlock lock-contention", inventory)],
                 [*load.hung(), *others.fine()], ["inOrder", "restock", "cancel"])
