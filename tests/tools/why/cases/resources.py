"""Memory and descriptors that grow, or have run out."""

import resource
import signal

from why.cases.model import Blame, Case, Scene
from why.cases.stage import Stage, worker
from why.cases.truths import descriptors, rate, resident_mib


def limit_descriptors(pid: int, most: int) -> None:
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (most, most))


@Case
def python_memory_leak(stage: Stage) -> Scene:
    """Each request adds 100 kB to a list that nothing empties."""
    site = stage.gunicorn()
    front = stage.nginx(site)
    stage.load(front, "personalize")
    pid = worker(site)
    return Scene([front, site], [Blame("memory-leak", pid)],
                 [rate("resident MiB", lambda: resident_mib(pid), least=2)], ["personalize"])


@Case
def go_unclosed_bodies(stage: Stage) -> Scene:
    """A Go service never closes its replies, and will run out of descriptors in a minute."""
    inventory = stage.go(upstream=stage.gunicorn(flags="--threads 4 --keep-alive 600"))
    pid = inventory.process.pid
    limit_descriptors(pid, 1024)
    stage.load(inventory, "supplier", rate=15)
    return Scene([inventory], [Blame("descriptor-leak", pid)],
                 [rate("descriptors", lambda: descriptors(pid), least=8)],
                 ["checkSupplier", "supplier", "socket"])


@Case
def node_out_of_descriptors(stage: Stage) -> Scene:
    """A Node service leaked files up to its limit before the run, and its requests now fail."""
    gateway = stage.node()
    limit_descriptors(gateway.process.pid, 64)
    front = stage.nginx(gateway)
    load = stage.load(front, "page", warm=60)
    return Scene([front], [Blame("limit-reached descriptor-leak", gateway)],
                 [load.failures(least=100)], ["EMFILE", "renderTemplate", "descriptors"])


@Case
def nginx_descriptor_limit(stage: Stage) -> Scene:
    """nginx's limit on open files is too low for its streams, so some requests get a 500."""
    front = stage.nginx(stage.node())
    first, settings = worker(front), front.folder / "conf"
    settings.write_text("worker_rlimit_nofile 24;" + settings.read_text())
    front.process.popen.send_signal(signal.SIGHUP)
    front.process.wait_until(lambda: worker(front) != first)
    load = stage.load(front, "home", connections=4)
    stage.load(front, "ticker", rate=10, connections=8, warm=1)
    return Scene([front], [Blame("limit-reached", front)], [load.failures(least=10)],
                 ["EMFILE", "descriptors"])
